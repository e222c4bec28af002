package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// NewProxied returns a client that goes through the API server's proxy, for which web has the credentials.
func NewProxied(address string, web *http.Client, token func() (string, error)) *Client {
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

// OpenRound returns the record of one of a run's rounds.
func (c *Client) OpenRound(ctx context.Context, namespace, run string, round int32) (io.ReadCloser, error) {
	return c.stream(ctx, "history", namespace, run, "rounds", strconv.Itoa(int(round)))
}

// ListRounds returns the summaries of a run's recorded rounds. This package does not know the API's types.
func ListRounds[List any](ctx context.Context, c *Client, namespace, run string) (list List, err error) {
	request, err := c.request(ctx, http.MethodGet, nil, "history", namespace, run, "rounds")
	if err != nil {
		return list, err
	}
	return answer[List](c, request)
}

// EraseRecord deletes the record of a run, with its logs.
func (c *Client) EraseRecord(ctx context.Context, namespace, name, uid string) error {
	request, err := c.request(ctx, http.MethodDelete, nil, "history", namespace, name, uid)
	if err != nil {
		return err
	}
	_, err = answer[struct{}](c, request)
	return err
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
