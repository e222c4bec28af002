package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// sender is what all calls share.
type sender struct {
	Options
	gateway *gatewayclient.Client
	secrets *secrets
	clients *clients
	large   *largeBodies
	// limiter bounds the memory that the expressions of all tasks take together.
	limiter expr.Limiter
}

// attempt is one task being done.
type attempt struct {
	*sender
	*ticket
	task *v1alpha1.Task
	// record is the claim, and then the result.
	record v1alpha1.TaskResult
	// token is the callback's, if the task has one.
	token string
	// room is what the outputs may take in the TaskSet.
	room int

	// lasting ends with a cancel, but not with the timeout, which is not for the gateway.
	lasting context.Context
	vars    expr.Vars
	turn    *turn
	hidden  hidden
	// last says how the latest request went, if another was to follow.
	last string
}

// perform does the task, and reports how it ended.
func (a *attempt) perform(ctx context.Context) {
	a.lasting, a.turn = ctx, a.large.turn()
	state, err := a.run(ctx)
	a.turn.end()
	switch {
	case errors.Is(err, errHandOver):
		state, a.record.Agent = a.record.State, ""
	case errors.Is(ctx.Err(), context.Canceled) && err != nil:
		state = cancelled
	case err != nil:
		state = errored(v1alpha1.ReasonRequestFailed, err)
	}
	a.record.State = a.shown(state)
	a.report(a.record, true)
}

func (a *attempt) shown(state v1alpha1.State) v1alpha1.State {
	state.Message = names.Truncate(a.hidden.inMessages.MaskString(state.Message), names.MaxMessageBytes)
	return state
}

// progress says why a task that is under way waits.
func (a *attempt) progress(reason, message string) {
	state := a.shown(v1alpha1.State{Phase: v1alpha1.PhaseRunning, Reason: reason, Message: message})
	if a.last = message; state != a.record.State {
		a.record.State = state
		a.report(a.record, false)
	}
}

func (a *attempt) run(ctx context.Context) (v1alpha1.State, error) {
	vars, err := expr.NewVars(&a.task.Scope)
	if err != nil {
		return errored(v1alpha1.ReasonExpression, err), nil
	}
	if a.vars = vars.WithLimiter(&a.limiter).WithAttempts(a.task.AttemptHistory); a.task.Storage != nil {
		a.vars = a.vars.WithStore(values.NewBlockingStore(ctx, a.gateway, a.place()).WithLimiter(&a.limiter))
	}
	timeout, err := a.vars.RenderDuration(a.task.Timeout, httpcall.DefaultTimeoutOf(a.task.HTTP))
	if err != nil {
		return errored(v1alpha1.ReasonExpression, fmt.Errorf("timeout: %w", err)), nil
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, a.record.StartedAt.Add(timeout))
		defer cancel()
	}
	do := a.call
	if a.task.Plugin != nil {
		do = a.askPlugin
	}
	state, err := do(ctx)
	if err == nil || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return state, err
	}
	state = v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonTimedOut, Message: fmt.Sprintf("timed out after %s", timeout)}
	if a.last != "" {
		state.Message += ", " + a.last
	}
	return state, nil
}

func (a *attempt) place() protocol.Scope { return values.ResolveScope(a.Namespace, *a.task.Storage) }

// body returns a request's body, which the gateway may have.
func (a *attempt) body(ctx context.Context, inline []byte) ([]byte, error) {
	stored := a.task.BodyRef
	if stored == nil {
		return inline, nil
	}
	if stored.Size > expr.MaxValueSize {
		return nil, expr.ErrTooLarge
	}
	if stored.Size > smallBody {
		if err := a.turn.awaitReading(ctx); err != nil {
			return nil, err
		}
	}
	data, err := a.gateway.GetBytes(ctx, protocol.Blob(*stored))
	if err != nil {
		return nil, fmt.Errorf("fetching the body: %w", err)
	}
	return data, nil
}

// wait pauses between two requests.
func (a *attempt) wait(ctx context.Context, length time.Duration) error {
	a.turn.end()
	return a.pause(ctx, length)
}

func errored(reason string, err error) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: err.Error()}
}

func failed(reason, message string) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: message}
}
