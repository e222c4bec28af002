package semaphore

import (
	"fmt"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
)

func BenchmarkNothingDeclared(b *testing.B) {
	allocator := NewAllocator(func(ObjectRef) {})
	allocator.Sync(stage("other"), nil, []Request{request("other", lock("db", 1))})
	b.ReportAllocs()
	for b.Loop() {
		allocator.Sync(stage("idle"), nil, nil)
	}
}

func BenchmarkUnchangedRequests(b *testing.B) {
	allocator, requests := NewAllocator(func(ObjectRef) {}), make([]Request, 200)
	for i := range requests {
		requests[i] = request(fmt.Sprint(i), slot("loop", 10), lock("db", 5)).under("run")
	}
	for b.Loop() {
		allocator.Sync(stage("loop"), nil, requests)
	}
}

// benchmarkAtSizes reports the cost per request for several sizes n. It stays level unless the total is quadratic.
func benchmarkAtSizes(b *testing.B, play func(b *testing.B, n int)) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				play(b, n)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/request")
		})
	}
}

// drain has n objects each declare something, then ends every request as it is granted.
func drain(b *testing.B, n int, declare func(i int) ([]v1alpha1.HeldPermits, Request)) {
	var running []ObjectRef
	allocator := NewAllocator(func(object ObjectRef) { running = append(running, object) })
	for i := range n {
		held, c := declare(i)
		c.Index = int32(i)
		if allocator.Sync(stage(c.Holder), held, []Request{c})[c.Holder].Granted {
			running = append(running, stage(c.Holder))
		}
	}
	for i := range n {
		if i == len(running) {
			b.Fatalf("served %d of %d", i, n)
		}
		allocator.Sync(running[i], nil, nil)
	}
}

func BenchmarkDrain(b *testing.B) {
	own := func(i int) v1alpha1.Permit { return lock(fmt.Sprint("own-", i), 1) }
	run := func(i int) string { return fmt.Sprint("run-", i) }
	for _, c := range []struct {
		name  string
		wants func(i int) []v1alpha1.Permit
	}{
		{"one lock", func(int) []v1alpha1.Permit { return []v1alpha1.Permit{lock("db", 5)} }},
		{"unrelated locks", func(i int) []v1alpha1.Permit { return []v1alpha1.Permit{lock(fmt.Sprint(i/2), 1)} }},
		{"slots and one lock", func(i int) []v1alpha1.Permit {
			return []v1alpha1.Permit{slot(fmt.Sprint(i%2), 3), lock("db", 5)}
		}},
		{"one slot and many locks", func(i int) []v1alpha1.Permit {
			return []v1alpha1.Permit{lock(fmt.Sprint(i), 1), slot("loop", 5)}
		}},
		{"chain of waits", func(i int) []v1alpha1.Permit { return []v1alpha1.Permit{own(i - 1)} }},
	} {
		b.Run(c.name, func(b *testing.B) {
			benchmarkAtSizes(b, func(b *testing.B, n int) {
				// Every request is under a run that holds a lock, so that deadlocks are looked for.
				drain(b, n, func(i int) ([]v1alpha1.HeldPermits, Request) {
					held := []v1alpha1.HeldPermits{holding(run(i), own(i))}
					return held, request(fmt.Sprint(i), c.wants(i)...).under(run(i))
				})
			})
		})
	}
}

// The waiters want two locks that are never free together, so what blocks them keeps changing.
func BenchmarkAlternatingBlockers(b *testing.B) {
	locks := []v1alpha1.Permit{lock("a", 1), lock("b", 1)}
	benchmarkAtSizes(b, func(_ *testing.B, n int) {
		allocator := NewAllocator(func(ObjectRef) {})
		for i := range n {
			allocator.Sync(stage("other"), []v1alpha1.HeldPermits{holding("other", locks[i%2])}, nil)
			allocator.Sync(stage(fmt.Sprint(i)), nil, []Request{request(fmt.Sprint(i), locks...)})
		}
	})
}
