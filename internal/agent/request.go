package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/httpcall"
)

const idempotencyKeyHeader = "Idempotency-Key"

// builtRequest is a request together with its body, which expressions can read after it has been sent.
type builtRequest struct {
	*http.Request
	body []byte
}

// buildRequest builds the task's request. A poll calls it for each request, because a Secret may have changed.
func (c *call) buildRequest(ctx context.Context) (builtRequest, error) {
	spec := c.task.HTTP
	address, err := c.resolveURL(ctx)
	if err != nil {
		return builtRequest{}, err
	}
	inlineBody, err := httpcall.Body(spec)
	if err != nil {
		return builtRequest{}, err
	}
	body, err := c.requestBody(ctx, inlineBody)
	if err != nil {
		return builtRequest{}, err
	}
	body = c.addCallback(body)
	request, err := http.NewRequestWithContext(ctx, httpcall.Method(spec), address.String(), bytes.NewReader(body))
	if err != nil {
		return builtRequest{}, errors.New(describeError(err))
	}
	for _, header := range httpcall.Headers(spec) {
		if header.ValueFrom != nil {
			header.Value, err = c.readSecret(ctx, header.ValueFrom, httpcall.CheckHeaderValue)
			if err != nil {
				return builtRequest{}, err
			}
			c.masker.addHeader(header.Prefix, header.Value)
		}
		request.Header.Add(header.Name, header.Prefix+header.Value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	if request.Header.Get(idempotencyKeyHeader) == "" {
		request.Header.Set(idempotencyKeyHeader, c.idempotencyKey())
	}
	return builtRequest{Request: request, body: body}, nil
}

// resolveURL returns the request's URL with its query. The URL may come from a Secret.
func (c *call) resolveURL(ctx context.Context) (*url.URL, error) {
	spec := c.task.HTTP
	if spec.URLFrom == nil {
		return httpcall.BuildURL(spec.URL, spec)
	}
	address, err := c.readSecret(ctx, spec.URLFrom, func(text string) error {
		if httpcall.CheckURL(text) != nil { // That error would quote the secret.
			return errors.New("it is not an http or https URL")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.masker.addURL(address)
	return httpcall.BuildURL(address, spec)
}

// readSecret returns a value from a Secret if it passes check, and masks that value from then on.
func (c *call) readSecret(ctx context.Context, from *v1alpha1.SecretSource, check func(string) error) (string, error) {
	ref := from.SecretKeyRef
	value, err := c.sender.secrets.get(ctx, ref, c.result.StartedAt.Time)
	if err != nil {
		return "", err
	}
	c.masker.add(value)
	if err := check(value); err != nil {
		return "", fmt.Errorf("key %s of Secret %s: %w", ref.Key, ref.Name, err)
	}
	return value, nil
}

// callbackField tells a delegate where and how to report its result.
type callbackField struct {
	URL      string `json:"url"`
	Token    string `json:"token"`
	CABundle string `json:"caBundle,omitempty"`
}

// addCallback inserts the field "callback" at the start of a delegate's body, which is a JSON object. The rest of the
// body is not parsed, so it is sent exactly as the manager wrote it.
func (c *call) addCallback(body []byte) []byte {
	callback := c.task.Callback
	if callback == nil || !bytes.HasPrefix(body, []byte(`{"`)) {
		return body
	}
	c.masker.add(c.callbackToken)
	field := callbackField{URL: callback.URL, Token: c.callbackToken, CABundle: callback.CABundle}
	encoded, _ := json.Marshal(field) // Strings always encode.
	return slices.Concat([]byte(`{"callback":`), encoded, []byte(","), body[1:])
}
