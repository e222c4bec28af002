package reach

import (
	"context"

	"windlass.dev/windlass/internal/gateway/handover"
	"windlass.dev/windlass/internal/transfer"
)

// Storage returns what deleted namespaces and other installations have left.
// It takes the right to list runs in all namespaces.
func (g *Gateway) Storage(ctx context.Context) (handover.Report, error) {
	client, err := g.reader(ctx, "")
	if err != nil {
		return handover.Report{}, err
	}
	return transfer.StorageReport[handover.Report](ctx, client)
}
