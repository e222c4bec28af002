package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/httpcall"
)

const idempotencyKey = "Idempotency-Key"

// call makes a task's HTTP request, as often as it is to be made.
func (a *attempt) call(ctx context.Context) (v1alpha1.State, error) {
	interval, err := a.vars.RenderDuration(a.task.HTTP.PollInterval, 0)
	if err != nil {
		return errored(v1alpha1.ReasonExpression, err), nil
	}
	for {
		state, err := a.once(ctx)
		pause, missing := interval, state.Reason == v1alpha1.ReasonSecretNotFound
		switch {
		case missing: // nothing has been sent
			a.progress(state.Reason, state.Message)
			pause = secretRecheck
		case ctx.Err() != nil && !state.Phase.Ended():
			return state, ctx.Err()
		case state.Phase.Ended() || interval == 0:
			return state, err
		case err != nil:
			a.progress(v1alpha1.ReasonPolling, "polling: "+a.describe()+" got no answer: "+cause(err))
		default:
			a.progress(v1alpha1.ReasonPolling, "polling: "+state.Message)
		}
		if err := a.wait(ctx, pause); err != nil {
			return state, err
		}
	}
}

// once makes one request. The state is Running if the response is no reason for a poll to stop.
func (a *attempt) once(ctx context.Context) (v1alpha1.State, error) {
	call := a.task.HTTP
	if httpcall.IsPoll(call) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, httpcall.DefaultTimeout)
		defer cancel()
	}
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, body, err := a.request(ctx)
	if missing, ok := errors.AsType[*missingSecret](err); ok {
		return v1alpha1.State{Reason: v1alpha1.ReasonSecretNotFound, Message: missing.Error()}, nil
	} else if err != nil && ctx.Err() == nil {
		return errored(v1alpha1.ReasonRequestFailed, err), nil
	} else if err != nil {
		return v1alpha1.State{}, err
	}
	if a.record.Reason == v1alpha1.ReasonSecretNotFound { // or a timeout would say that nothing was sent
		a.progress("", "")
	}
	if err := a.shareDigests(ctx); err != nil {
		return v1alpha1.State{}, err
	}
	client, err := a.clients.of(call)
	if err != nil {
		return errored(v1alpha1.ReasonRequestFailed, fmt.Errorf("caBundle: %w", err)), nil
	}
	if a.task.Callback != nil {
		client.CheckRedirect = redirectDelegate
	}
	var state v1alpha1.State
	response, err := client.Do(request.WithContext(traced))
	if err == nil {
		defer response.Body.Close()
		state, err = a.receive(ctx, request, body, response)
	}
	switch {
	case err == nil || httpcall.IsPoll(call) || ctx.Err() != nil:
		return state, err
	case connected.Load() && !httpcall.IsIdempotent(call):
		return httpcall.OutcomeUnknownState(names.Truncate(a.hidden.inMessages.MaskString(a.describe()+": "+cause(err)), names.MaxMessageBytes/2)), nil
	}
	return state, fmt.Errorf("%s: %s", a.describe(), cause(err))
}

// cause leaves out of an error its URL, which may hold credentials, and the local port, which changes.
func cause(err error) string {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	// The error is left as it is, since the calls on one HTTP/2 connection share it.
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Source != nil {
		return strings.Replace(err.Error(), failure.Source.String()+"->", "", 1)
	}
	return err.Error()
}

// describe names the request in a message, without the parts of its URL that tend to hold credentials.
func (a *attempt) describe() string {
	call := a.task.HTTP
	if call.URLFrom != nil {
		return fmt.Sprintf("%s of the URL in Secret %s", httpcall.Method(call), call.URLFrom.SecretKeyRef.Name)
	}
	parsed, err := url.Parse(call.URL)
	if err != nil {
		return httpcall.Method(call)
	}
	return httpcall.Method(call) + " " + (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// request builds a request anew, since a Secret may have changed.
func (a *attempt) request(ctx context.Context) (*http.Request, []byte, error) {
	call := a.task.HTTP
	address, err := a.address(ctx)
	if err != nil {
		return nil, nil, err
	}
	body, err := httpcall.Body(call)
	if err == nil {
		body, err = a.body(ctx, body)
	}
	if err != nil {
		return nil, nil, err
	}
	body = a.withCallback(body)
	request, err := http.NewRequestWithContext(ctx, httpcall.Method(call), address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, errors.New(cause(err))
	}
	for _, header := range httpcall.Headers(call) {
		if from := header.ValueFrom; from != nil {
			if header.Value, err = a.secret(ctx, from, httpcall.CheckHeaderValue); err != nil {
				return nil, nil, err
			}
			a.hidden.addHeader(header.Prefix, header.Value)
		}
		request.Header.Add(header.Name, header.Prefix+header.Value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	if request.Header.Get(idempotencyKey) == "" {
		request.Header.Set(idempotencyKey, a.key())
	}
	return request, body, nil
}

// key is the same for every request of an attempt.
func (a *attempt) key() string { return string(a.id.set) + "-" + a.id.task }

func (a *attempt) address(ctx context.Context) (*url.URL, error) {
	call := a.task.HTTP
	if call.URLFrom == nil {
		return httpcall.BuildURL(call.URL, call)
	}
	text, err := a.secret(ctx, call.URLFrom, func(text string) error {
		if httpcall.CheckURL(text) != nil { // its error would quote the text
			return errors.New("it is not an http or https URL")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	a.hidden.addURL(text)
	return httpcall.BuildURL(text, call)
}

func (a *attempt) secret(ctx context.Context, source *v1alpha1.SecretSource, check func(string) error) (string, error) {
	value, err := a.secrets.get(ctx, source.SecretKeyRef, a.record.StartedAt.Time)
	if err != nil {
		return "", err
	}
	a.hidden.add(value)
	if err := check(value); err != nil {
		return "", fmt.Errorf("key %s of Secret %s: %w", source.SecretKeyRef.Key, source.SecretKeyRef.Name, err)
	}
	return value, nil
}

// shareDigests stores what the gateway needs to mask a delegate's Secrets in its report. It waits for that
// write, because the report may come as soon as the request is sent.
func (a *attempt) shareDigests(ctx context.Context) error {
	fromSecret := func(header v1alpha1.Header) bool { return header.ValueFrom != nil }
	if a.task.Callback == nil || !slices.ContainsFunc(a.task.HTTP.Headers, fromSecret) {
		return nil
	}
	a.record.SecretDigests = a.hidden.inOutputs.Digests(a.token)
	return a.store(ctx, a.record)
}

// withCallback adds the callback to a delegate's request, which is a JSON object.
func (a *attempt) withCallback(body []byte) []byte {
	callback := a.task.Callback
	if callback == nil || !bytes.HasPrefix(body, []byte(`{"`)) {
		return body
	}
	a.hidden.add(a.token)
	encoded, _ := json.Marshal(struct { // strings always encode
		URL      string `json:"url"`
		Token    string `json:"token"`
		CABundle string `json:"caBundle,omitempty"`
	}{callback.URL, a.token, callback.CABundle})
	return slices.Concat([]byte(`{"callback":`), encoded, []byte(","), body[1:])
}
