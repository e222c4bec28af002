package transfer

import (
	"context"
	"io"
	"net"
	"net/http"
)

// Tunnelled returns a client whose connections, TLS included, are made by dial.
func Tunnelled(address string, dial func(context.Context) (net.Conn, error), token func() (string, error)) *Client {
	client := New(address, nil, token)
	client.http.Transport.(*http.Transport).DialTLSContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
	return client
}

// OpenLog returns a log that is kept. It has no checksum, but one that is cut short gives an error.
func (c *Client) OpenLog(ctx context.Context, repository, key string) (io.ReadCloser, error) {
	request, err := c.request(ctx, http.MethodGet, nil, "blobs", repository, key)
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
