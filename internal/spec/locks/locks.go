// Package locks turns the `locks` list of a stage or a workflow into the permits that it needs. The compiler uses it
// to check the list, and the Stage and WorkflowRun reconcilers to render it. Package engine/semaphore grants permits.
package locks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	// MaxCount is the most locks that one stage or run may list. It is small because a loop records them per item.
	MaxCount    = 10
	maxNameSize = 253
	// RecheckInterval is how often waiting work reads a limit from a ConfigMap again. The manager does not watch
	// ConfigMaps, because it would have to cache all those in the cluster.
	RecheckInterval = 5 * time.Second
)

// CheckName returns an error if name cannot be the name of a lock.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameSize {
		return errors.New("give the lock a name of 1 to 253 bytes")
	}
	return nil
}

// ConfigMapLookup returns the value of a ConfigMap's key, and whether the key exists.
type ConfigMapLookup func(v1alpha1.KeyRef) (string, bool)

// MissingKeyError is returned when the ConfigMap or the key in a `limitFrom` does not exist. The caller waits for it.
type MissingKeyError struct{ v1alpha1.KeyRef }

func (e *MissingKeyError) Error() string {
	return fmt.Sprintf("waiting for key %s of ConfigMap %s to exist", e.Key, e.Name)
}

// Render returns one permit for each lock in the list. If a name occurs twice, the lower limit applies.
//
// ancestors lists the permits that the enclosing runs and stages hold, outermost first. If one of them holds a lock
// already, the work borrows that permit from the nearest holder instead of waiting for a second one. Only one borrower
// can have it at a time.
func Render(
	declared []v1alpha1.Lock, vars expr.Vars, ancestors []v1alpha1.HeldPermits, lookup ConfigMapLookup,
) ([]v1alpha1.Permit, error) {
	var permits []v1alpha1.Permit
	for i, lock := range declared {
		permit, err := renderLock(lock, vars, ancestors, lookup)
		if err != nil {
			return nil, fmt.Errorf("locks[%d].%w", i, err)
		}
		if earlier := slices.IndexFunc(permits, isLockNamed(permit.Name)); earlier >= 0 {
			permits[earlier].Limit = min(permits[earlier].Limit, permit.Limit)
		} else {
			permits = append(permits, permit)
		}
	}
	return permits, nil
}

func isLockNamed(name string) func(v1alpha1.Permit) bool {
	return func(permit v1alpha1.Permit) bool { return permit.Name == name && !permit.Slot }
}

func renderLock(
	lock v1alpha1.Lock, vars expr.Vars, ancestors []v1alpha1.HeldPermits, lookup ConfigMapLookup,
) (v1alpha1.Permit, error) {
	name, err := vars.Render(lock.Name)
	if err == nil {
		err = CheckName(name)
	}
	if err != nil {
		return v1alpha1.Permit{}, fmt.Errorf("name: %w", err)
	}
	for _, ancestor := range slices.Backward(ancestors) {
		if slices.ContainsFunc(ancestor.Holds, isLockNamed(name)) {
			return v1alpha1.Permit{Name: name, Lender: ancestor.Holder, Limit: 1}, nil
		}
	}
	limit, err := renderLimit(lock, vars, lookup)
	return v1alpha1.Permit{Name: name, Limit: limit}, err
}

// renderLimit returns how many may hold a lock at once. Only a ConfigMap can set that to 0, which closes the lock.
func renderLimit(lock v1alpha1.Lock, vars expr.Vars, lookup ConfigMapLookup) (int32, error) {
	if lock.LimitFrom == nil {
		limit, err := vars.RenderCount(lock.Limit, 1, 1)
		if err != nil {
			return 0, fmt.Errorf("limit: %w", err)
		}
		return limit, nil
	}
	key := lock.LimitFrom.ConfigMapKeyRef
	text, found := lookup(key)
	if !found {
		return 0, fmt.Errorf("limit: %w", &MissingKeyError{key})
	}
	limit, err := expr.ParseCount(strings.TrimSpace(text), 0)
	if err != nil {
		return 0, fmt.Errorf("limitFrom: in key %s of ConfigMap %s, %w", key.Key, key.Name, err)
	}
	return limit, nil
}

// GrantedPermits returns the permits to record in a status once they are granted. It raises a limit of 0 to 1. The
// lock was closed after the grant, and recording the 0 would keep it closed for as long as this holder lasts.
func GrantedPermits(permits []v1alpha1.Permit) []v1alpha1.Permit {
	permits = slices.Clone(permits)
	for i := range permits {
		permits[i].Limit = max(permits[i].Limit, 1)
	}
	return permits
}

// Holders returns the IDs of the ancestors, which the semaphore needs to detect deadlocks.
func Holders(ancestors []v1alpha1.HeldPermits) []string {
	var holders []string
	for _, ancestor := range ancestors {
		holders = append(holders, ancestor.Holder)
	}
	return holders
}
