package proxyclient

import (
	"context"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/handover"
)

// Storage returns what deleted namespaces and other installations have left.
// It takes the right to list runs in all namespaces.
func (g *Gateway) Storage(ctx context.Context) (handover.Report, error) {
	client, err := g.reader(ctx, "")
	if err != nil {
		return handover.Report{}, err
	}
	return gatewayclient.StorageReport[handover.Report](ctx, client)
}
