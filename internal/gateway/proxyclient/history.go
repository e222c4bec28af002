package proxyclient

import (
	"context"
	"io"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// ListRecords returns a page of summaries of recorded runs.
func (c *Client) ListRecords(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error) {
	gateway, err := c.asReader(ctx, protocol.HistoryAudience(query.Namespace))
	if err != nil {
		return nil, err
	}
	return gatewayclient.ListRecords[*v1alpha1.WorkflowRunList](ctx, gateway, query.Namespace, query.Values())
}

// GetRecord returns the record of a run's latest round, or nil if there is none. The run is given by its name or UID.
func (c *Client) GetRecord(ctx context.Context, namespace, run string) (*history.Record, error) {
	gateway, err := c.asReader(ctx, protocol.HistoryAudience(namespace))
	if err != nil {
		return nil, err
	}
	return readRecord(gateway.OpenRecord(ctx, namespace, run))
}

// GetRoundRecord is like GetRecord, but returns the record of the given round.
func (c *Client) GetRoundRecord(ctx context.Context, namespace, run string, round int32) (*history.Record, error) {
	gateway, err := c.asReader(ctx, protocol.HistoryAudience(namespace))
	if err != nil {
		return nil, err
	}
	return readRecord(gateway.OpenRound(ctx, namespace, run, round))
}

// readRecord takes the results of opening a record, and decodes it. It returns nil if the record does not exist.
func readRecord(content io.ReadCloser, openErr error) (*history.Record, error) {
	if gatewayclient.IsNotFound(openErr) {
		return nil, nil
	}
	if openErr != nil {
		return nil, openErr
	}
	defer content.Close()
	return history.Read(content)
}

// ListRounds returns the summary of each recorded round of a run, earliest first. The run is given by its name or UID.
func (c *Client) ListRounds(ctx context.Context, namespace, run string) ([]v1alpha1.WorkflowRun, error) {
	gateway, err := c.asReader(ctx, protocol.HistoryAudience(namespace))
	if err != nil {
		return nil, err
	}
	list, err := gatewayclient.ListRounds[v1alpha1.WorkflowRunList](ctx, gateway, namespace, run)
	return list.Items, err
}

// EraseRecord deletes every recorded round of a run and its archived logs. The run is never recorded again.
func (c *Client) EraseRecord(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	gateway, err := c.asReader(ctx, protocol.EraseHistoryAudience(run.Namespace))
	if err != nil {
		return err
	}
	return gateway.EraseRecord(ctx, run.Namespace, run.Name, string(v1alpha1.OriginalUID(run)))
}
