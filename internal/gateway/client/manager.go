package client

import (
	"context"
	"net/http"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// The gateway takes these requests only from the manager.

// Remember stores a cache entry under a hash, in the place of any before it.
func (c *Client) Remember(ctx context.Context, place protocol.Place, hash string, entry protocol.Entry) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPut, entry, "cache", place.Repository, place.Namespace, hash)
	return err
}

// Recall returns the cache entry under a hash, or nil. Its blobs then stay for as long as the place's owner.
func (c *Client) Recall(ctx context.Context, place protocol.Place, hash string, maxAge time.Duration) (*protocol.Entry, error) {
	use := protocol.Use{Owner: place.Owner, MaxAge: maxAge}
	return exchange[*protocol.Entry](ctx, c, http.MethodPost, use, "cache", place.Repository, place.Namespace, hash, "uses")
}

// ConfirmRecord succeeds once a round of a run is in history, or need not be.
func (c *Client) ConfirmRecord(ctx context.Context, namespace, name, uid string, round protocol.Round) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPut, round, "history", namespace, name, uid)
	return err
}

// ArchiveLogs has the gateway keep the logs of a pod's containers.
func (c *Client) ArchiveLogs(ctx context.Context, place protocol.Place, pod string) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPost, struct{}{}, "logs", place.Repository, place.Namespace, place.Owner, pod)
	return err
}
