// Package values puts large values in the gateway, and fetches them back. A pod waits for that. A
// reconciler never does: it is told that the value is on its way, and is woken when it has come.
package values

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/expr"
)

// ResolveScope is where a shelf of a namespace is.
func ResolveScope(namespace string, shelf v1alpha1.StorageScope) protocol.Scope {
	return protocol.Scope{Repository: cmp.Or(shelf.Repository, protocol.DefaultRepository), Namespace: namespace, Owner: shelf.Owner}
}

// BlockingStore is an expr.ValueStore that waits for the gateway.
type BlockingStore struct {
	ctx     context.Context
	client  *gatewayclient.Client
	place   protocol.Scope
	limiter *expr.Limiter
	// last is the value that was loaded last, since several expressions tend to read the same one.
	last       ref.Val
	lastStored v1alpha1.ValueRef
}

// NewBlockingStore returns a shelf for one goroutine, whose transfers end with ctx.
func NewBlockingStore(ctx context.Context, client *gatewayclient.Client, place protocol.Scope) *BlockingStore {
	return &BlockingStore{ctx: ctx, client: client, place: place}
}

// WithLimiter makes the store, and the expressions that use it, wait for limiter. It returns the store.
func (d *BlockingStore) WithLimiter(limiter *expr.Limiter) *BlockingStore {
	d.limiter = limiter
	return d
}

// Limiter implements expr.ValueStore.
func (d *BlockingStore) Limiter() *expr.Limiter { return d.limiter }

// Load implements expr.ValueStore.
func (d *BlockingStore) Load(stored v1alpha1.ValueRef) (value ref.Val, err error) {
	if d.last == nil || d.lastStored != stored {
		d.last, err = load(d.ctx, d.client, d.place, stored, d.limiter)
		d.lastStored = stored
	}
	return d.last, err
}

// Save implements expr.ValueStore.
func (d *BlockingStore) Save(data []byte) (v1alpha1.Blob, error) {
	blob, err := d.client.PutBytes(d.ctx, d.place, data)
	return v1alpha1.Blob(blob), err
}

// load does not trust a reference, which a step or a user may have written: the manager's token
// reads in every namespace.
func load(
	ctx context.Context, client *gatewayclient.Client, place protocol.Scope, stored v1alpha1.ValueRef,
	limiter *expr.Limiter,
) (ref.Val, error) {
	switch {
	case !strings.HasPrefix(stored.Key, place.Namespace+"/"):
		return nil, errors.New("it is kept for another namespace")
	case stored.Size > expr.MaxValueSize:
		return nil, expr.ErrTooLarge
	}
	data, err := client.GetBytes(ctx, protocol.Blob(stored.Blob))
	if err != nil {
		return nil, err
	}
	return limiter.DecodeRef(stored, data)
}
