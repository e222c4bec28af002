package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/httpcall"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/outputs"
)

const (
	maxResponse = 64 << 20
	// excerptSize is how much of a bad response's body its message shows.
	excerptSize = 200
	// smallBody is how much of a body is kept without waiting for a turn.
	smallBody = 256 << 10
)

var (
	errResponseTooLarge = errors.New("the response is over the limit of 64 MiB")
	errJSONTooLarge     = errors.New("the response is over the limit of 16 MiB for response.json")
)

// wants is what a task reads of a response's body.
type wants struct{ body, json bool }

func wanted(task *v1alpha1.Task) wants {
	reads := httpcall.Reads(task.HTTP, task.Outputs)
	stored := slices.ContainsFunc(task.Outputs, func(output v1alpha1.Output) bool { return output.Value == nil && output.Name == outputs.Body })
	json := reads.Cover("response", "json")
	return wants{json: json, body: json || stored || reads.Cover("response", "body")}
}

// readBody reads a response to its end, and keeps only the start of a body that nothing reads.
// It calls await before it keeps a large one.
func readBody(response *http.Response, w wants, await func() error) ([]byte, error) {
	if response.ContentLength > maxResponse && response.Body != http.NoBody {
		return nil, errResponseTooLarge
	}
	rest := &io.LimitedReader{R: response.Body, N: maxResponse + 1}
	keep := int64(2 * excerptSize)
	if w.body {
		keep = smallBody
	}
	kept, err := io.ReadAll(io.LimitReader(rest, keep))
	if len(kept) == smallBody && err == nil {
		if err = await(); err == nil {
			kept, err = io.ReadAll(io.MultiReader(bytes.NewReader(kept), rest))
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, rest)
	}
	if rest.N == 0 {
		return nil, errResponseTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("reading the response: %w", err)
	}
	if w.json && len(kept) > expr.MaxValueSize {
		return nil, errJSONTooLarge
	}
	return kept, nil
}

// judge says what a response makes of its task. A call that failed keeps the outputs that can be
// computed, so that later stages can tell why.
func judge(task *v1alpha1.Task, scope expr.Vars, exchange expr.Exchange) (v1alpha1.State, v1alpha1.Values) {
	vars := scope.WithHistory(task.History).WithExchange(exchange)
	code := strconv.Itoa(exchange.Response.StatusCode)
	texts := map[string]string{outputs.StatusCode: code}
	declared := slices.Clone(task.Outputs)
	for i, output := range declared {
		if output.Name == outputs.StatusCode && output.Value == nil {
			declared[i].Type = cmp.Or(output.Type, v1alpha1.TypeInteger)
		}
		if output.Name == outputs.Body && output.Value == nil && utf8.Valid(exchange.ResponseBody) {
			texts[outputs.Body] = string(exchange.ResponseBody)
		}
	}
	values, problem := outputs.Collect(declared, vars, outputs.Produced{
		Texts: texts, Evaluate: true,
		Missing: func(v1alpha1.Output) string { return "the response is not UTF-8 text" },
	})
	if values == nil {
		values = v1alpha1.Values{}
	}
	if _, found := values[outputs.StatusCode]; !found {
		values[outputs.StatusCode] = v1alpha1.Value{Raw: []byte(code)}
	}
	state := verdict(task.HTTP, vars, exchange)
	if state.Phase == v1alpha1.PhaseSucceeded && problem != nil {
		state = *problem
	}
	return state, values
}

func verdict(call *v1alpha1.HTTP, vars expr.Vars, exchange expr.Exchange) v1alpha1.State {
	answer := fmt.Sprintf("%s %s answered %s", httpcall.Method(call), address(call.URL), exchange.Response.Status)
	holds := exchange.Response.StatusCode/100 == 2
	if call.SuccessCondition != nil {
		var err error
		holds, err = vars.Holds(*call.SuccessCondition)
		// What a response lacks is the work's failure, not the workflow's mistake.
		if absent, ok := errors.AsType[*expr.AbsentError](err); ok && !strings.HasPrefix(absent.Path, "stages.") {
			answer += ", without " + absent.Path
		} else if err != nil {
			return errored(v1alpha1.ReasonExpression, fmt.Errorf("successCondition: %w", err))
		}
		answer += ", so successCondition does not hold"
	}
	if holds {
		return v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	}
	start := exchange.ResponseBody[:min(len(exchange.ResponseBody), 2*excerptSize)]
	if excerpt := strings.Join(strings.Fields(string(start)), " "); excerpt != "" {
		answer += ": " + names.Cut(excerpt, excerptSize)
	}
	return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonBadResponse, Message: answer}
}
