package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// The requests in this file are made for a person, by the CLI or the UI. None of them is retried.

// OpenLog opens an archived log. A log has no checksum, but reading one that was cut short gives an error.
func (c *Client) OpenLog(ctx context.Context, repository, key string) (io.ReadCloser, error) {
	return c.getStream(ctx, "blobs", repository, key)
}

// OpenRecord opens the record of a run's latest round. The run is given by its name or its UID.
func (c *Client) OpenRecord(ctx context.Context, namespace, run string) (io.ReadCloser, error) {
	return c.getStream(ctx, "history", namespace, run)
}

// OpenRound opens the record of one of a run's rounds.
func (c *Client) OpenRound(ctx context.Context, namespace, run string, round int32) (io.ReadCloser, error) {
	return c.getStream(ctx, "history", namespace, run, "rounds", strconv.Itoa(int(round)))
}

// ListRecords returns a page of a namespace's history. The empty namespace stands for all namespaces.
// List is v1alpha1.WorkflowRunList, which this package cannot import.
func ListRecords[List any](ctx context.Context, c *Client, namespace string, query url.Values) (List, error) {
	route := []string{"history"}
	if namespace != "" {
		route = append(route, namespace)
	}
	return getJSON[List](ctx, c, query, route...)
}

// ListRounds returns the summaries of a run's recorded rounds. List is as for ListRecords.
func ListRounds[List any](ctx context.Context, c *Client, namespace, run string) (List, error) {
	return getJSON[List](ctx, c, nil, "history", namespace, run, "rounds")
}

// EraseRecord deletes the record of a run and its archived logs.
func (c *Client) EraseRecord(ctx context.Context, namespace, name, uid string) error {
	request, err := c.newRequest(ctx, http.MethodDelete, nil, "history", namespace, name, uid)
	if err != nil {
		return err
	}
	_, err = sendAndDecode[struct{}](c, request)
	return err
}

// StorageReport returns a report of the data that deleted namespaces and other installations have left behind.
func (c *Client) StorageReport(ctx context.Context) (protocol.StorageReport, error) {
	return getJSON[protocol.StorageReport](ctx, c, nil, "storage")
}
