package transfer

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

// Proxied returns a client that goes through the API server's proxy, for which web has the credentials.
func Proxied(address string, web *http.Client, token func() (string, error)) *Client {
	return &Client{address: address, token: token, http: web, proxied: true}
}

// OpenLog returns a log that is kept. It has no checksum, but one that is cut short gives an error.
func (c *Client) OpenLog(ctx context.Context, repository, key string) (io.ReadCloser, error) {
	return c.stream(ctx, "blobs", repository, key)
}

// OpenRecord returns the record of a run, by its name or its UID.
func (c *Client) OpenRecord(ctx context.Context, namespace, run string) (io.ReadCloser, error) {
	return c.stream(ctx, "history", namespace, run)
}

func (c *Client) stream(ctx context.Context, route ...string) (io.ReadCloser, error) {
	request, err := c.request(ctx, http.MethodGet, nil, route...)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// ListRecords returns a page of a namespace's history, or without one that of all. This package does not know the API's types.
func ListRecords[Page any](ctx context.Context, c *Client, namespace string, query url.Values) (page Page, err error) {
	route := []string{"history"}
	if namespace != "" {
		route = append(route, namespace)
	}
	request, err := c.request(ctx, http.MethodGet, nil, route...)
	if err != nil {
		return page, err
	}
	request.URL.RawQuery = query.Encode()
	return answer[Page](c, request)
}
