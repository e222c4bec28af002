package expr

import (
	"maps"
	"sync"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// limiterKey is the hidden entry of Vars that holds a limiterEntry.
const limiterKey = "@limiter"

// Limiter bounds the memory that a program spends on expressions. It lets one costly evaluation run at a time, and
// one large JSON text be parsed at a time. Cheap evaluations and small texts never wait.
//
// A program that evaluates concurrently, such as the manager or the agent, creates one Limiter and passes it to all
// its workers, either in their ValueStore or with Vars.WithLimiter. The zero value is ready to use. A nil *Limiter
// limits nothing, which suits the CLI.
type Limiter struct {
	evaluating sync.Mutex
	parsing    sync.Mutex
}

// AcquireParsing waits until the caller may parse a JSON text of size bytes, which takes several times that much
// memory. The caller must call release afterwards.
func (l *Limiter) AcquireParsing(size int) (release func()) {
	if l == nil || size <= MaxInlineSize {
		return func() {}
	}
	l.parsing.Lock()
	return l.parsing.Unlock
}

// acquireEvaluation waits until the caller may run an evaluation that costs more than cheapBudget.
func (l *Limiter) acquireEvaluation() (release func()) {
	if l == nil {
		return func() {}
	}
	l.evaluating.Lock()
	return l.evaluating.Unlock
}

// UnavailableStore returns a ValueStore that brings a Limiter, and fails with ErrNoStore to load or save anything.
// It is for a caller that cannot wait for the gateway, such as admission. The limiter may be nil.
func UnavailableStore(limiter *Limiter) ValueStore { return unavailableStore{limiter: limiter} }

type unavailableStore struct{ limiter *Limiter }

func (unavailableStore) Load(v1alpha1.ValueRef) (ref.Val, error) { return nil, ErrNoStore }
func (unavailableStore) Save([]byte) (v1alpha1.Blob, error)      { return v1alpha1.Blob{}, ErrNoStore }
func (s unavailableStore) Limiter() *Limiter                     { return s.limiter }

type limiterEntry struct {
	opaque
	limiter *Limiter
}

// WithLimiter returns a copy of v whose costly work waits for limiter. It is for code that has no ValueStore,
// because WithStore already brings the store's Limiter.
func (v Vars) WithLimiter(limiter *Limiter) Vars {
	if limiter == nil {
		return v
	}
	vars := Vars{}
	maps.Copy(vars, v)
	vars[limiterKey] = limiterEntry{limiter: limiter}
	return vars
}

// Limiter returns the Limiter that was given to WithLimiter, or else that of the ValueStore, or else nil.
func (v Vars) Limiter() *Limiter {
	if entry, ok := v[limiterKey].(limiterEntry); ok {
		return entry.limiter
	}
	if store := v.ValueStore(); store != nil {
		return store.Limiter()
	}
	return nil
}
