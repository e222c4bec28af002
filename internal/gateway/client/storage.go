package client

import (
	"context"
	"net/http"
)

// StorageReport returns what deleted namespaces and other installations have left. The report's type is a parameter,
// so that the runner need not include it.
func StorageReport[Report any](ctx context.Context, c *Client) (report Report, err error) {
	request, err := c.request(ctx, http.MethodGet, nil, "storage")
	if err != nil {
		return report, err
	}
	return answer[Report](c, request)
}
