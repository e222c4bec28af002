package client

import (
	"context"
	"net/http"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// A checkpoint is a name for a blob. The gateway accepts these requests only from a pod that has that name in its
// annotation.

// FindCheckpoint returns the blob that a checkpoint names, or nil if none has been saved.
func (c *Client) FindCheckpoint(ctx context.Context, scope protocol.Scope, name string) (*protocol.Blob, error) {
	return sendJSON[*protocol.Blob](ctx, c, http.MethodGet, struct{}{}, checkpointRoute(scope, name)...)
}

// ReplaceCheckpoint makes a checkpoint name a blob that this pod has uploaded, and deletes the previous blob.
func (c *Client) ReplaceCheckpoint(ctx context.Context, scope protocol.Scope, name string, blob protocol.Blob) error {
	_, err := sendJSON[struct{}](ctx, c, http.MethodPut, blob, checkpointRoute(scope, name)...)
	return err
}

func checkpointRoute(scope protocol.Scope, name string) []string {
	return []string{"checkpoints", scope.Repository, scope.Namespace, scope.Owner, name}
}
