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

// ResolveScope returns the gateway's form of a storage scope. It adds the namespace and the default repository.
func ResolveScope(namespace string, scope v1alpha1.StorageScope) protocol.Scope {
	return protocol.Scope{
		Repository: cmp.Or(scope.Repository, protocol.DefaultRepository),
		Namespace:  namespace,
		Owner:      scope.Owner,
	}
}

// BlockingStore is an expr.ValueStore that waits for the gateway. It is not safe for concurrent use.
type BlockingStore struct {
	// ctx is kept here because the methods of expr.ValueStore take none.
	ctx     context.Context
	client  *gatewayclient.Client
	scope   protocol.Scope
	limiter *expr.Limiter
	// lastValue is the value that was loaded last, from lastRef. Several expressions often read the same one.
	lastValue ref.Val
	lastRef   v1alpha1.ValueRef
}

// NewBlockingStore returns a store that saves values in a scope. Its transfers are cancelled when ctx ends.
func NewBlockingStore(ctx context.Context, client *gatewayclient.Client, scope protocol.Scope) *BlockingStore {
	return &BlockingStore{ctx: ctx, client: client, scope: scope}
}

// WithLimiter makes the store, and the expressions that use it, wait for limiter. It returns the store.
func (s *BlockingStore) WithLimiter(limiter *expr.Limiter) *BlockingStore {
	s.limiter = limiter
	return s
}

// Limiter implements expr.ValueStore.
func (s *BlockingStore) Limiter() *expr.Limiter { return s.limiter }

// Load implements expr.ValueStore.
func (s *BlockingStore) Load(stored v1alpha1.ValueRef) (ref.Val, error) {
	if s.lastValue != nil && s.lastRef == stored {
		return s.lastValue, nil
	}
	// The reference may have been written by a step or a user, and the manager's token can read in every namespace.
	if !strings.HasPrefix(stored.Key, s.scope.Namespace+"/") {
		return nil, errors.New("it is kept for another namespace")
	}
	if stored.Size > expr.MaxValueSize {
		return nil, expr.ErrTooLarge
	}

	// The errors are not wrapped here, because package expr adds which value it was reading.
	data, err := s.client.GetBytes(s.ctx, protocol.Blob(stored.Blob))
	if err != nil {
		return nil, err
	}
	value, err := s.limiter.DecodeRef(stored, data)
	if err != nil {
		return nil, err
	}
	s.lastValue = value
	s.lastRef = stored
	return value, nil
}

// Save implements expr.ValueStore.
func (s *BlockingStore) Save(data []byte) (v1alpha1.Blob, error) {
	blob, err := s.client.PutBytes(s.ctx, s.scope, data)
	return v1alpha1.Blob(blob), err
}
