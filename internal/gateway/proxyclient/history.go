package proxyclient

import (
	"context"
	"io"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// ListRecords returns a page of recorded runs.
func (g *Client) ListRecords(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error) {
	client, err := g.reader(ctx, query.Namespace)
	if err != nil {
		return nil, err
	}
	return gatewayclient.ListRecords[*v1alpha1.WorkflowRunList](ctx, client, query.Namespace, query.Values())
}

// GetRecord returns the record of a run, by its name or its UID, or nil if there is none.
func (g *Client) GetRecord(ctx context.Context, namespace, run string) (*history.Record, error) {
	client, err := g.reader(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return readRecord(client.OpenRecord(ctx, namespace, run))
}

// GetRoundRecord is Record for one of a run's rounds.
func (g *Client) GetRoundRecord(ctx context.Context, namespace, run string, round int32) (*history.Record, error) {
	client, err := g.reader(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return readRecord(client.OpenRound(ctx, namespace, run, round))
}

func readRecord(content io.ReadCloser, err error) (*history.Record, error) {
	if gatewayclient.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return history.Read(content)
}

// ListRounds returns the summary of each recorded round of a run, by its name or its UID, the earliest first.
func (g *Client) ListRounds(ctx context.Context, namespace, run string) ([]v1alpha1.WorkflowRun, error) {
	client, err := g.reader(ctx, namespace)
	if err != nil {
		return nil, err
	}
	list, err := gatewayclient.ListRounds[v1alpha1.WorkflowRunList](ctx, client, namespace, run)
	return list.Items, err
}

// EraseRecord deletes every recorded round of a run and its archived logs. The run is never recorded again.
func (g *Client) EraseRecord(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	client, err := g.client(ctx, grant{g.home, protocol.ReaderAccount, protocol.EraseHistoryAudience(run.Namespace)})
	if err != nil {
		return err
	}
	return client.EraseRecord(ctx, run.Namespace, run.Name, string(v1alpha1.OriginalUID(run)))
}
