// Package memorystore provides an in-memory expr.ValueStore for `windlass test`, and for the tests of other
// packages.
package memorystore

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Store is an expr.ValueStore that keeps its blobs in memory. The zero value is an empty store.
type Store struct {
	// Saved holds the blobs. A blob's key is its index.
	Saved [][]byte
	// Loads counts the calls of Load.
	Loads int
}

// Save implements expr.ValueStore.
func (s *Store) Save(data []byte) (v1alpha1.Blob, error) {
	s.Saved = append(s.Saved, data)
	return v1alpha1.Blob{
		Key:    fmt.Sprint(len(s.Saved) - 1),
		Size:   int64(len(data)),
		SHA256: fmt.Sprintf("%x", sha256.Sum256(data)),
	}, nil
}

// Limiter implements expr.ValueStore. A Store limits nothing.
func (*Store) Limiter() *expr.Limiter { return nil }

// Load implements expr.ValueStore.
func (s *Store) Load(stored v1alpha1.ValueRef) (ref.Val, error) {
	s.Loads++
	for i, data := range s.Saved {
		if fmt.Sprint(i) == stored.Key {
			return expr.DecodeRef(stored, data)
		}
	}
	return nil, errors.New("it is gone")
}
