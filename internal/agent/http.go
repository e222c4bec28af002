package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// runHTTP sends the request of an `http` or a `delegate` task. It waits for missing Secrets first and, if the task
// polls, repeats the request until a condition holds.
func (c *call) runHTTP(ctx context.Context) (v1alpha1.State, error) {
	pollInterval, err := c.vars.RenderDuration(c.task.HTTP.PollInterval, 0)
	if err != nil {
		return errorState(v1alpha1.ReasonExpression, err), nil
	}
	for {
		state, err := c.tryRequest(ctx)
		delay := pollInterval
		switch {
		case state.Reason == v1alpha1.ReasonSecretNotFound: // Nothing was sent.
			c.setProgress(state.Reason, state.Message)
			delay = secretRecheckInterval
		case ctx.Err() != nil && !state.Phase.Ended():
			return state, ctx.Err()
		case state.Phase.Ended() || pollInterval == 0:
			return state, err
		case err != nil:
			c.setProgress(v1alpha1.ReasonPolling, "polling: "+c.describeRequest()+" got no answer: "+describeError(err))
		default:
			c.setProgress(v1alpha1.ReasonPolling, "polling: "+state.Message)
		}
		if err := c.sleep(ctx, delay); err != nil {
			return state, err
		}
	}
}

// tryRequest builds and sends one request. Besides a final state, it can return the phase Running if a poll should go
// on, or the reason SecretNotFound if the request could not be built yet.
func (c *call) tryRequest(ctx context.Context) (v1alpha1.State, error) {
	if httpcall.IsPoll(c.task.HTTP) {
		// A poll has no timeout by default, so each of its requests gets one.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, httpcall.DefaultTimeout)
		defer cancel()
	}
	request, err := c.buildRequest(ctx)
	if missing, ok := errors.AsType[*missingSecretError](err); ok {
		return v1alpha1.State{Reason: v1alpha1.ReasonSecretNotFound, Message: missing.Error()}, nil
	}
	if err != nil && ctx.Err() != nil {
		return v1alpha1.State{}, err
	}
	if err != nil {
		return errorState(v1alpha1.ReasonRequestFailed, err), nil
	}
	// The Secret has arrived. Without this, a timeout would still claim that the call was waiting for it.
	if c.result.Reason == v1alpha1.ReasonSecretNotFound {
		c.setProgress("", "")
	}
	if err := c.storeSecretDigests(ctx); err != nil {
		return v1alpha1.State{}, err
	}
	return c.send(ctx, request)
}

// send sends a request, and handles its response.
func (c *call) send(ctx context.Context, request builtRequest) (v1alpha1.State, error) {
	spec := c.task.HTTP
	client, err := c.sender.httpClients.forCall(spec)
	if err != nil {
		return errorState(v1alpha1.ReasonRequestFailed, fmt.Errorf("caBundle: %w", err)), nil
	}
	if c.task.Callback != nil {
		client.CheckRedirect = checkDelegateRedirect
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	var state v1alpha1.State
	response, err := client.Do(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err == nil {
		defer response.Body.Close()
		state, err = c.handleResponse(ctx, request, response)
	}
	if err == nil || httpcall.IsPoll(spec) || ctx.Err() != nil {
		return state, err
	}
	message := c.describeRequest() + ": " + describeError(err)
	if connected.Load() && !httpcall.IsIdempotent(spec) {
		// The server may have acted on the request before the connection broke.
		message = names.Truncate(c.masker.inMessages.MaskString(message), names.MaxMessageBytes/2)
		return httpcall.OutcomeUnknownState(message), nil
	}
	return state, errors.New(message)
}

// storeSecretDigests stores the digests with which the gateway masks a delegate's Secrets in its report. It waits for
// that write, because the report may arrive as soon as the request is sent.
func (c *call) storeSecretDigests(ctx context.Context) error {
	isFromSecret := func(header v1alpha1.Header) bool { return header.ValueFrom != nil }
	if c.task.Callback == nil || !slices.ContainsFunc(c.task.HTTP.Headers, isFromSecret) {
		return nil
	}
	c.result.SecretDigests = c.masker.inOutputs.Digests(c.callbackToken)
	return c.handle.reportProgressAndWait(ctx, c.result)
}

// describeRequest names the request for a message. It leaves out the URL's login and query, which may be credentials.
func (c *call) describeRequest() string {
	spec := c.task.HTTP
	method := httpcall.Method(spec)
	if spec.URLFrom != nil {
		return fmt.Sprintf("%s of the URL in Secret %s", method, spec.URLFrom.SecretKeyRef.Name)
	}
	parsed, err := url.Parse(spec.URL)
	if err != nil {
		return method
	}
	return method + " " + (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

// describeError returns the message of a request's error. It leaves out the URL, which may hold credentials, and the
// local address, whose port would change the status with every request of a poll.
func describeError(err error) string {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	// Only the text is edited, because all calls on one HTTP/2 connection share the same error value.
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Source != nil {
		return strings.Replace(err.Error(), opErr.Source.String()+"->", "", 1)
	}
	return err.Error()
}
