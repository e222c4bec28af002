package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/outputs"
)

const (
	minBusyPause = 100 * time.Millisecond
	maxBusyPause = 10 * time.Second
	// pluginPatience is how long a plugin may go without answering.
	pluginPatience = 10 * time.Minute
	// maxUndeclared bounds the outputs that are kept though the stage does not declare them.
	maxUndeclared = 100
)

// askPlugin sends a task to the plugin in this pod, until that has ended it or declined it.
func (a *attempt) askPlugin(ctx context.Context) (v1alpha1.State, error) {
	subject, answeredAt, backoff := "plugin "+a.Plugin.Name, time.Now(), minBusyPause
	for {
		reply, err := a.ask(ctx)
		pause := reply.RequeueAfter
		switch unsent := errors.Is(err, syscall.ECONNREFUSED); {
		case ctx.Err() != nil:
			return v1alpha1.State{}, ctx.Err()
		case err != nil && !unsent && !a.record.Accepted:
			return httpcall.OutcomeUnknownState(subject + ": " + cause(err)), nil
		case (err != nil || reply.Busy) && time.Since(answeredAt) > pluginPatience:
			return errored(v1alpha1.ReasonPluginUnavailable, fmt.Errorf("%s has not answered for ten minutes", subject)), nil
		case err != nil || reply.Busy:
			a.progress(v1alpha1.ReasonPluginUnavailable, "waiting for "+subject+" to answer")
			pause, backoff = backoff, min(2*backoff, maxBusyPause)
		case reply.Phase == "":
			return a.declined()
		case reply.Phase.Ended():
			return a.pluginEnded(subject, reply), nil
		default:
			answeredAt, backoff, a.record.Accepted = time.Now(), minBusyPause, true
			a.progress(reply.Reason, strings.TrimSuffix(subject+" is at work: "+reply.Message, ": "))
		}
		if err := a.wait(ctx, pause); err != nil {
			return v1alpha1.State{}, err
		}
	}
}

// declined hands the task on to the next plugin's agent, if there is one.
func (a *attempt) declined() (v1alpha1.State, error) {
	a.record.Declined, a.record.Accepted = append(slices.Clip(a.record.Declined), a.Plugin.Name), false
	if len(a.record.Declined) < len(a.task.Plugin.Offers) {
		a.record.State = v1alpha1.State{Phase: v1alpha1.PhaseRunning}
		return v1alpha1.State{}, errHandOver
	}
	return failed(v1alpha1.ReasonPluginDeclined, "no plugin took the task; those asked were "+strings.Join(a.record.Declined, ", ")), nil
}

func (a *attempt) pluginEnded(subject string, reply plugin.Reply) v1alpha1.State {
	declared := slices.Clone(a.task.Outputs)
	for _, name := range slices.Sorted(maps.Keys(reply.Outputs)) {
		if len(declared) < len(a.task.Outputs)+maxUndeclared && !slices.ContainsFunc(declared, func(output v1alpha1.Output) bool { return output.Name == name }) {
			declared = append(declared, v1alpha1.Output{Name: name})
		}
	}
	succeeded := reply.Phase == v1alpha1.PhaseSucceeded
	var problem *v1alpha1.State
	a.record.Outputs, problem = outputs.Collect(declared, a.vars, outputs.Source{
		Texts: reply.Outputs, Evaluate: succeeded, MaxInlineSize: a.room,
		DescribeMissing: func(v1alpha1.Output) string { return subject + " gave no parameter of that name" },
	})
	if !succeeded {
		reply.Message = subject + ": " + reply.Message
	} else if problem != nil {
		return *problem
	}
	return reply.State
}

func (a *attempt) ask(ctx context.Context) (plugin.Reply, error) {
	body, err := a.body(ctx, []byte(a.task.Plugin.Request))
	if err != nil {
		return plugin.Reply{State: errored(v1alpha1.ReasonTransferFailed, err)}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, httpcall.DefaultTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://localhost:%d%s", a.Plugin.Port, plugin.ExecutePath), bytes.NewReader(body))
	if err != nil {
		return plugin.Reply{}, err
	}
	a.hidden.add(a.Plugin.token)
	request.Header = http.Header{"Authorization": {"Bearer " + a.Plugin.token}, "Content-Type": {"application/json"}, idempotencyKey: {a.key()}}
	client, err := a.clients.of(&v1alpha1.HTTP{Method: http.MethodPost})
	if err != nil {
		return plugin.Reply{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return plugin.Reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, expr.MaxValueSize+1))
	if len(answer) > expr.MaxValueSize {
		return plugin.Reply{State: failed(v1alpha1.ReasonBadResponse, tooLarge("16 MiB").Error())}, nil
	}
	return plugin.ParseReply(response.StatusCode, a.hidden.inOutputs.MaskDocument(answer)), err
}
