package reach

import (
	"context"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/history"
	"windlass.dev/windlass/internal/transfer"
)

// Page returns a page of recorded runs.
func (g *Gateway) Page(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error) {
	client, err := g.reader(ctx, query.Namespace)
	if err != nil {
		return nil, err
	}
	return transfer.ListRecords[*v1alpha1.WorkflowRunList](ctx, client, query.Namespace, query.Values())
}

// Record returns the record of a run, by its name or its UID, or nil if there is none.
func (g *Gateway) Record(ctx context.Context, namespace, run string) (*history.Record, error) {
	client, err := g.reader(ctx, namespace)
	if err != nil {
		return nil, err
	}
	content, err := client.OpenRecord(ctx, namespace, run)
	if transfer.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return history.Read(content)
}
