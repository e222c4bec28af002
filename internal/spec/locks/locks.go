// Package locks decides what a `locks` list asks of the ledger.
package locks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	// MaxCount bounds the locks of one stage or run, each of which is recorded for every item.
	MaxCount    = 10
	maxNameSize = 253
	// RecheckInterval is how often a waiter reads again a limit that is in a ConfigMap. ConfigMaps are not
	// watched, since the manager would have to cache all of a cluster's.
	RecheckInterval = 5 * time.Second
)

// CheckName says what is wrong with a lock's name, if anything is.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameSize {
		return errors.New("give the lock a name of 1 to 253 bytes")
	}
	return nil
}

// ConfigMapLookup returns the text under a ConfigMap's key, and whether there is one.
type ConfigMapLookup func(v1alpha1.KeyRef) (string, bool)

// MissingKeyError says that a limit's ConfigMap or key does not exist, or not yet.
type MissingKeyError struct{ v1alpha1.KeyRef }

func (e *MissingKeyError) Error() string {
	return fmt.Sprintf("waiting for key %s of ConfigMap %s to exist", e.Key, e.Name)
}

// Render returns the places that the locks need. One that is held around this point is borrowed from
// its nearest holder: that is one place, which the borrowers take in turn.
func Render(declared []v1alpha1.Lock, vars expr.Vars, around []v1alpha1.HeldPermits, lookup ConfigMapLookup) ([]v1alpha1.Permit, error) {
	var holds []v1alpha1.Permit
	for i, lock := range declared {
		hold, err := renderLock(lock, vars, around, lookup)
		if err != nil {
			return nil, fmt.Errorf("locks[%d].%w", i, err)
		}
		if same := slices.IndexFunc(holds, isLock(hold.Name)); same >= 0 {
			holds[same].Limit = min(holds[same].Limit, hold.Limit)
		} else {
			holds = append(holds, hold)
		}
	}
	return holds, nil
}

func isLock(name string) func(v1alpha1.Permit) bool {
	return func(hold v1alpha1.Permit) bool { return hold.Name == name && !hold.Slot }
}

func renderLock(lock v1alpha1.Lock, vars expr.Vars, around []v1alpha1.HeldPermits, lookup ConfigMapLookup) (hold v1alpha1.Permit, err error) {
	if hold.Name, err = vars.Render(lock.Name); err == nil {
		err = CheckName(hold.Name)
	}
	if err != nil {
		return hold, fmt.Errorf("name: %w", err)
	}
	for _, holding := range slices.Backward(around) {
		if slices.ContainsFunc(holding.Holds, isLock(hold.Name)) {
			hold.Lender, hold.Limit = holding.Holder, 1
			return hold, nil
		}
	}
	if lock.LimitFrom == nil {
		hold.Limit, err = vars.RenderCount(lock.Limit, 1, 1)
	} else if text, found := lookup(lock.LimitFrom.ConfigMapKeyRef); found {
		if hold.Limit, err = expr.ParseCount(strings.TrimSpace(text), 0); err != nil {
			key := lock.LimitFrom.ConfigMapKeyRef
			return hold, fmt.Errorf("limitFrom: in key %s of ConfigMap %s, %w", key.Key, key.Name, err)
		}
	} else {
		err = &MissingKeyError{lock.LimitFrom.ConfigMapKeyRef}
	}
	if err != nil {
		return hold, fmt.Errorf("limit: %w", err)
	}
	return hold, nil
}

// activeRuns names the slots of a namespace's runs. The other slots are named by UIDs.
const activeRuns = "runs"

// RunSlot returns one of so many places for a namespace's active runs.
func RunSlot(limit int32) v1alpha1.Permit {
	return v1alpha1.Permit{Name: activeRuns, Slot: true, Limit: limit}
}

// memoryRuns names the slots of the runs that begin while the manager is short of memory.
const memoryRuns = "memory"

// MemorySlot returns one of so many places for the runs that a namespace begins while the manager is short of memory.
func MemorySlot(limit int32) v1alpha1.Permit {
	return v1alpha1.Permit{Name: memoryRuns, Slot: true, Limit: limit}
}

// GrantedPermits returns the holds to record for a claim that was granted. A lock that has been closed since
// then must not stay closed for as long as this holder lasts.
func GrantedPermits(holds []v1alpha1.Permit) []v1alpha1.Permit {
	holds = slices.Clone(holds)
	for i := range holds {
		holds[i].Limit = max(holds[i].Limit, 1)
	}
	return holds
}

// Holders lists who holds something, for a claim's Ancestors.
func Holders(around []v1alpha1.HeldPermits) (holders []string) {
	for _, holding := range around {
		holders = append(holders, holding.Holder)
	}
	return holders
}

// Refusal is the state of work whose claim was not granted: Pending, or Error in a deadlock.
func Refusal(answer semaphore.Result) v1alpha1.State {
	state := v1alpha1.State{Phase: v1alpha1.PhasePending, Reason: v1alpha1.ReasonLock}
	switch blocker := answer.BlockedBy; {
	case answer.Deadlock != nil:
		state.Phase, state.Reason = v1alpha1.PhaseError, v1alpha1.ReasonDeadlock
		state.Message = fmt.Sprintf("deadlock over the locks %s: each is held by work that waits for another; take them together, in one `locks` list",
			strings.Join(answer.Deadlock, ", "))
	case blocker.Slot && blocker.Name == activeRuns:
		state.Reason, state.Message = v1alpha1.ReasonQueued, fmt.Sprintf("waiting for its turn: the limit of active runs in a namespace is %d", blocker.Limit)
	case blocker.Slot && blocker.Name == memoryRuns:
		state.Reason, state.Message = memory.WaitState.Reason, memory.WaitState.Message
	case blocker.Slot:
		state.Reason, state.Message = v1alpha1.ReasonParallelism, fmt.Sprintf("waiting for a slot: parallelism is %d", blocker.Limit)
	default:
		state.Message = fmt.Sprintf("waiting for lock %s, whose limit is %d", blocker.Name, blocker.Limit)
	}
	return state
}
