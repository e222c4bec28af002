package attempt

import (
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
)

func TestOnlyAChangeThatCanBeObservedAgainIsWrittenLate(t *testing.T) {
	const (
		pending = `phase: Pending, attempt: 1, launch: {name: pod}`
		running = `phase: Running, attempt: 1, launch: {name: pod, started: true}`
		done    = `phase: Succeeded, attempt: 1, launch: {name: pod, started: true}`
	)
	looping := func(tally, item string) string {
		return `phase: Running, loop: {total: 2, ` + tally + `}, items: [{` + item + `}]`
	}
	for name, c := range map[string]struct {
		stored, now string
		canDelay    bool
	}{
		"a pod is made":          {``, pending, true},
		"it starts":              {pending, running, true},
		"it ends":                {running, done, false},
		"it has a reason to say": {pending, pending + `, reason: Unschedulable`, false},
		"a lock is granted": {
			`phase: Pending, attempt: 1`,
			`phase: Pending, attempt: 1, launch: {holds: [{name: l}]}`,
			false,
		},
		"it is to stop": {
			running,
			`phase: Running, attempt: 1, launch: {name: pod, started: true, stop: {phase: Failed}}`,
			false,
		},
		"another attempt": {running, `phase: Running, attempt: 2, launch: {name: next, number: 1}`, false},
		"a daemon is ready": {
			running,
			`phase: Running, attempt: 1, launch: {name: pod, started: true, ip: 10.0.0.1}`,
			false,
		},

		"a loop begins":    {``, looping(``, pending), false},
		"an item begins":   {looping(``, pending), looping(``, pending+`}, {index: 1, phase: Pending`), false},
		"an item starts":   {looping(``, pending), looping(`active: 1`, running), true},
		"an item succeeds": {looping(`active: 1`, running), looping(`succeeded: 1`, done), true},
		"an item frees a slot": {
			looping(`parallelism: 1, active: 1`, running),
			looping(`parallelism: 1, succeeded: 1`, done),
			false,
		},
		"an item frees a lock": {
			looping(``, `phase: Running, launch: {name: pod, holds: [{name: l}]}`),
			looping(`succeeded: 1`, done),
			false,
		},
		"an item fails":            {looping(`active: 1`, running), looping(`failed: 1`, `phase: Failed`), false},
		"a shard is due":           {looping(`shards: 2`, running), looping(`shards: 3`, running), false},
		"calls are put in a batch": {looping(``, running), looping(`batches: 1`, running), false},
	} {
		stored := literal.Decode[v1alpha1.StageStatus](t, "{"+c.stored+"}")
		current := literal.Decode[v1alpha1.StageStatus](t, "{"+c.now+"}")
		if got := CanDelayWrite(stored, current); got != c.canDelay {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
