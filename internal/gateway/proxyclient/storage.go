package proxyclient

import (
	"context"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// StorageReport returns what deleted namespaces and other installations have left.
// It takes the right to list runs in all namespaces.
func (g *Client) StorageReport(ctx context.Context) (protocol.StorageReport, error) {
	client, err := g.reader(ctx, "")
	if err != nil {
		return protocol.StorageReport{}, err
	}
	return gatewayclient.StorageReport[protocol.StorageReport](ctx, client)
}
