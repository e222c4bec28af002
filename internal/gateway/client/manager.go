package client

import (
	"context"
	"net/http"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// The gateway takes these requests only from the manager.

// PutCacheEntry stores a cache entry under a hash, in the place of any before it.
func (c *Client) PutCacheEntry(ctx context.Context, place protocol.Scope, hash string, entry protocol.CacheEntry) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPut, entry, "cache", place.Repository, place.Namespace, hash)
	return err
}

// LookupCacheEntry returns the cache entry under a hash, or nil. Its blobs then stay for as long as the place's owner.
func (c *Client) LookupCacheEntry(ctx context.Context, place protocol.Scope, hash string, maxAge time.Duration) (*protocol.CacheEntry, error) {
	use := protocol.CacheLookup{Owner: place.Owner, MaxAge: maxAge}
	return exchange[*protocol.CacheEntry](ctx, c, http.MethodPost, use, "cache", place.Repository, place.Namespace, hash, "uses")
}

// ConfirmRecord succeeds once a round of a run is in history, or need not be.
func (c *Client) ConfirmRecord(ctx context.Context, namespace, name, uid string, round protocol.FinishedRound) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPut, round, "history", namespace, name, uid)
	return err
}

// ArchiveLogs has the gateway keep the logs of a pod's containers.
func (c *Client) ArchiveLogs(ctx context.Context, place protocol.Scope, pod string) error {
	_, err := exchange[struct{}](ctx, c, http.MethodPost, struct{}{}, "logs", place.Repository, place.Namespace, place.Owner, pod)
	return err
}
