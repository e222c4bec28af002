package client

import (
	"context"
	"net/http"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// The gateway accepts the requests in this file only from the manager.

// PutCacheEntry stores a cache entry under a hash, replacing any existing entry.
func (c *Client) PutCacheEntry(
	ctx context.Context, scope protocol.Scope, hash string, entry protocol.CacheEntry,
) error {
	_, err := sendJSON[struct{}](ctx, c, http.MethodPut, entry, "cache", scope.Repository, scope.Namespace, hash)
	return err
}

// LookupCacheEntry returns the cache entry under a hash, or nil on a miss. On a hit, the gateway keeps the entry's
// blobs for as long as the scope's owner exists.
func (c *Client) LookupCacheEntry(
	ctx context.Context, scope protocol.Scope, hash string, maxAge time.Duration,
) (*protocol.CacheEntry, error) {
	lookup := protocol.CacheLookup{Owner: scope.Owner, MaxAge: maxAge}
	route := []string{"cache", scope.Repository, scope.Namespace, hash, "uses"}
	return sendJSON[*protocol.CacheEntry](ctx, c, http.MethodPost, lookup, route...)
}

// ConfirmRecord returns nil if a round of a run is in history, or does not need to be. The run can then be deleted.
func (c *Client) ConfirmRecord(ctx context.Context, namespace, name, uid string, round protocol.FinishedRound) error {
	_, err := sendJSON[struct{}](ctx, c, http.MethodPut, round, "history", namespace, name, uid)
	return err
}

// ArchiveLogs asks the gateway to copy the logs of a pod's containers from the node to the scope's repository.
func (c *Client) ArchiveLogs(ctx context.Context, scope protocol.Scope, pod string) error {
	route := []string{"logs", scope.Repository, scope.Namespace, scope.Owner, pod}
	_, err := sendJSON[struct{}](ctx, c, http.MethodPost, struct{}{}, route...)
	return err
}
