package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/outputs"
)

// excerptSize is how much of a bad response's body its message shows.
const excerptSize = 200

// receive reads a response and says what it makes of the task. A call that failed keeps the outputs
// that can be computed, so that later stages can tell why.
func (a *attempt) receive(ctx context.Context, request *http.Request, sent []byte, response *http.Response) (v1alpha1.State, error) {
	wants := wanted(a.task)
	var file *os.File
	var toFile io.Writer
	flush := func() error { return nil }
	if wants.file {
		var err error
		if file, err = os.CreateTemp(a.ScratchDir, ""); err != nil {
			return errored(v1alpha1.ReasonTransferFailed, err), nil
		}
		defer os.Remove(file.Name())
		defer file.Close()
		_ = file.Chmod(0o644) // it is the artifact's mode
		masking := a.hidden.inOutputs.NewWriter(file)
		toFile, flush = masking, masking.Flush
	}
	body, err := readBody(response, wants, toFile, func() error { return a.turn.awaitReading(ctx) })
	if errors.As(err, new(tooLarge)) {
		return failed(v1alpha1.ReasonBadResponse, err.Error()), nil
	} else if err != nil {
		return v1alpha1.State{}, err
	}
	if err := flush(); err != nil {
		return errored(v1alpha1.ReasonTransferFailed, fmt.Errorf("writing the response to a file: %w", err)), nil
	}
	a.turn.awaitJudging()
	exchange := expr.HTTPExchange{
		Request: request, RequestBody: string(sent), Redact: a.hidden.inMessages.MaskString,
		Response: response, ResponseBody: asText(body, response.Header), ParseJSON: wants.json,
	}
	return a.conclude(exchange, file), nil
}

// conclude evaluates the conditions on the response as it came, and the outputs on the response with its
// secrets masked.
func (a *attempt) conclude(exchange expr.HTTPExchange, file *os.File) v1alpha1.State {
	vars := a.vars.WithExchange(exchange)
	state := a.verdict(vars, exchange)
	if !state.Phase.Ended() {
		return state
	}
	if masked, changed := a.hidden.maskResponse(exchange); changed {
		exchange = masked
		vars = a.vars.WithExchange(masked)
		if state.Reason == v1alpha1.ReasonExpression {
			state.Message = a.maskedFailure(vars, masked)
		}
	}
	if problem := a.collect(vars, exchange, file); problem != nil && state.Phase == v1alpha1.PhaseSucceeded {
		return *problem
	}
	return state
}

// maskedFailure words a condition's error again for the masked response. The first wording may quote only a
// part of a secret, which could not be masked afterwards.
func (a *attempt) maskedFailure(vars expr.Vars, masked expr.HTTPExchange) string {
	if again := a.verdict(vars, masked); again.Reason == v1alpha1.ReasonExpression {
		return again.Message
	}
	return "a condition cannot be evaluated on a part of the response that repeats a Secret"
}

func (a *attempt) collect(vars expr.Vars, exchange expr.HTTPExchange, file *os.File) *v1alpha1.State {
	code := strconv.Itoa(exchange.Response.StatusCode)
	produced := outputs.Source{Texts: map[string]string{outputs.StatusCode: code}, Evaluate: true, MaxInlineSize: a.room, DescribeMissing: func(v1alpha1.Output) string {
		return "the response is not text: keep it as an output of type artifact, or take base64.encode(bytes(response.body))"
	}}
	declared := slices.Clone(a.task.Outputs)
	for i, output := range declared {
		if output.Name == outputs.StatusCode && output.Value == nil {
			declared[i].Type = cmp.Or(output.Type, v1alpha1.TypeInteger)
		}
		if output.Name == outputs.Body && output.Value == nil && !isBodyArtifact(output) && utf8.Valid(exchange.ResponseBody) {
			produced.Texts[outputs.Body] = string(exchange.ResponseBody)
		}
	}
	var unkept, problem *v1alpha1.State
	var err error
	if produced.Stored, err = a.keep(file, exchange.Response.Header); err != nil {
		unkept = new(errored(v1alpha1.ReasonTransferFailed, err))
	}
	if a.record.Outputs, problem = outputs.Collect(declared, vars, produced); a.record.Outputs == nil {
		a.record.Outputs = v1alpha1.Values{}
	}
	if _, found := a.record.Outputs[outputs.StatusCode]; !found {
		a.record.Outputs[outputs.StatusCode] = v1alpha1.Value{Raw: []byte(code)}
	}
	return cmp.Or(unkept, problem)
}

// verdict is Running if a poll is to go on.
func (a *attempt) verdict(vars expr.Vars, exchange expr.HTTPExchange) v1alpha1.State {
	call, ok := a.task.HTTP, exchange.Response.StatusCode/100 == 2
	answer := a.describe() + " answered " + exchange.Response.Status
	holds := func(name string, condition *v1alpha1.Condition, otherwise bool) (bool, error) {
		if condition == nil {
			return otherwise, nil
		}
		holds, err := vars.EvalCondition(*condition)
		// What a response lacks is the work's failure, not the workflow's mistake.
		if absent, lacks := errors.AsType[*expr.AbsentError](err); lacks && !strings.HasPrefix(absent.Path, "stages.") {
			if condition == call.SuccessCondition {
				answer += ", without " + absent.Path
			}
		} else if err != nil && (ok || !httpcall.IsPoll(call)) { // a poll goes on through an error page
			return false, fmt.Errorf("%s: %w", name, err)
		}
		return holds, nil
	}
	fails, failureErr := holds("failureCondition", call.FailureCondition, false)
	succeeds, successErr := holds("successCondition", call.SuccessCondition, ok)
	switch err := cmp.Or(failureErr, successErr); {
	case fails:
		answer += ", so failureCondition holds"
	case err != nil:
		return errored(v1alpha1.ReasonExpression, err)
	case succeeds:
		return v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	case httpcall.IsPoll(call): // with no excerpt, which would make a write of every request
		return v1alpha1.State{Phase: v1alpha1.PhaseRunning, Message: answer}
	case call.SuccessCondition != nil:
		answer += ", so successCondition does not hold"
	}
	start := a.hidden.inMessages.MaskPrefix(exchange.ResponseBody, 2*excerptSize)
	if excerpt := strings.Join(strings.Fields(string(start)), " "); excerpt != "" {
		answer += ": " + names.Truncate(excerpt, excerptSize)
	}
	return failed(v1alpha1.ReasonBadResponse, answer)
}
