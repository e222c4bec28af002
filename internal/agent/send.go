package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/httpcall"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/shelf"
	"windlass.dev/windlass/internal/transfer"
)

const idempotencyKey = "Idempotency-Key"

// sender makes calls.
type sender struct {
	// once never reuses a connection. If a reused one drops, Go sends any request that has an
	// Idempotency-Key again, and the server may have acted on the first.
	once, repeatable *http.Client
	large            *largeBodies
	namespace        string
	gateway          *transfer.Client
}

func newSender(namespace string, gateway *transfer.Client) *sender {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.MaxIdleConnsPerHost = pooled.MaxIdleConns
	single := pooled.Clone()
	single.DisableKeepAlives = true
	return &sender{
		once: &http.Client{Transport: single}, repeatable: &http.Client{Transport: pooled}, large: newLargeBodies(),
		namespace: namespace, gateway: gateway,
	}
}

// perform makes a task's call, and returns how it ended.
func (s *sender) perform(ctx context.Context, task *v1alpha1.Task, key string, since time.Time) (v1alpha1.State, v1alpha1.Values) {
	state, values := s.attempt(ctx, task, key, since)
	state.Message = names.Cut(state.Message, names.MaxMessage)
	return state, values
}

func (s *sender) attempt(ctx context.Context, task *v1alpha1.Task, key string, since time.Time) (v1alpha1.State, v1alpha1.Values) {
	vars, err := expr.NewVars(&task.Scope)
	if err != nil {
		return errored(v1alpha1.ReasonExpression, err), nil
	}
	if task.Shelf != nil { // the call's timeout is not for the gateway
		vars = vars.WithShelf(shelf.NewDirect(ctx, s.gateway, shelf.Place(s.namespace, *task.Shelf)))
	}
	timeout, err := vars.WithHistory(task.History).Duration(task.Timeout, httpcall.DefaultTimeout)
	if err != nil {
		return errored(v1alpha1.ReasonExpression, fmt.Errorf("timeout: %w", err)), nil
	}
	ctx, cancel := context.WithDeadline(ctx, since.Add(timeout))
	defer cancel()
	turn := s.large.turn()
	defer turn.end()
	if task, err = s.withBody(ctx, task, turn); err != nil {
		return errored(v1alpha1.ReasonTransferFailed, fmt.Errorf("http.body: %w", err)), nil
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})

	exchange, err := s.exchange(ctx, task, key, turn)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s %s: %w", httpcall.Method(task.HTTP), address(cause.URL), cause.Err)
	}
	switch {
	case err == nil:
		turn.awaitJudging()
		return judge(task, vars, exchange)
	case errors.Is(err, errResponseTooLarge), errors.Is(err, errJSONTooLarge):
		return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonBadResponse, Message: err.Error()}, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return cancelled, nil
	case ctx.Err() != nil:
		return v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonTimedOut, Message: fmt.Sprintf("timed out after %s", timeout)}, nil
	case connected.Load() && !httpcall.Idempotent(task.HTTP):
		return httpcall.OutcomeUnknown(names.Cut(err.Error(), names.MaxMessage/2)), nil
	}
	return errored(v1alpha1.ReasonRequestFailed, err), nil
}

// withBody returns the task with its body in it, if the gateway has that.
func (s *sender) withBody(ctx context.Context, task *v1alpha1.Task, turn *turn) (*v1alpha1.Task, error) {
	if task.BodyRef == nil {
		return task, nil
	}
	if task.BodyRef.Size > expr.MaxValueSize {
		return nil, expr.ErrTooLarge
	}
	if err := turn.awaitReading(ctx); err != nil {
		return nil, err
	}
	body, err := s.gateway.GetBytes(ctx, wire.Blob(*task.BodyRef))
	whole := task.DeepCopy()
	whole.HTTP.Body = string(body)
	return whole, err
}

func (s *sender) exchange(ctx context.Context, task *v1alpha1.Task, key string, turn *turn) (expr.Exchange, error) {
	call := task.HTTP
	// Go escapes a space in a path, but sends one in a query as it is, which breaks the request line.
	request, err := http.NewRequestWithContext(ctx, httpcall.Method(call), strings.ReplaceAll(call.URL, " ", "%20"), strings.NewReader(call.Body))
	if err != nil {
		return expr.Exchange{}, err
	}
	for _, header := range call.Headers {
		request.Header.Add(header.Name, header.Value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	if request.Header.Get(idempotencyKey) == "" {
		request.Header.Set(idempotencyKey, key)
	}
	client := s.once
	if httpcall.Idempotent(call) {
		client = s.repeatable
	}
	response, err := client.Do(request)
	if err != nil {
		return expr.Exchange{}, err
	}
	defer response.Body.Close()
	wants := wanted(task)
	body, err := readBody(response, wants, func() error { return turn.awaitReading(ctx) })
	return expr.Exchange{
		Request: request, RequestBody: call.Body, Response: response, ResponseBody: body, ParseJSON: wants.json,
	}, err
}

// address leaves out of a URL the parts that tend to hold credentials.
func address(text string) string {
	parsed, err := url.Parse(text)
	if err != nil {
		return "the URL"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

func errored(reason string, err error) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: err.Error()}
}
