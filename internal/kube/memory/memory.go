// Package memory tells the reconcilers how full the manager's memory is, and how much new work they may start.
//
// Every limit here lets some work go on, however full the memory is. So work that has started can always finish and
// free its memory, even if it holds a lock or waits for a nested run.
package memory

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// RecheckInterval is how often work that waits for memory is reconciled again.
const RecheckInterval = 5 * time.Second

// WaitState has the reason and the message for work that waits for memory. The caller sets the phase.
var WaitState = v1alpha1.State{
	Reason:  v1alpha1.ReasonManagerMemory,
	Message: "waiting for other work to end: the manager is short of memory",
}

// Gauge compares the memory in use with a limit. The zero value has no limit.
type Gauge struct {
	// Limit is in bytes.
	Limit int64
	// Used returns the bytes in use.
	Used func() int64
}

// NewProcessGauge returns a Gauge that compares this process's live heap with the Go runtime's memory limit.
func NewProcessGauge() Gauge {
	return Gauge{Limit: debug.SetMemoryLimit(-1), Used: liveHeap}
}

// liveHeap returns the size of the heap without garbage. The runtime may keep as much garbage as the limit allows.
func liveHeap() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

// SetLimitForContainer derives the Go runtime's memory limit from the container's, unless GOMEMLIMIT has set one.
// It reserves a fifth for the program's binary and for short peaks. In a small container it reserves up to half.
func SetLimitForContainer(containerLimit int64) {
	const minReserve = 128 << 20
	reserve := max(containerLimit/5, min(minReserve, containerLimit/2))
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(containerLimit - reserve)
	}
}

// CacheSize returns the capacity in bytes for one of the manager's caches, which is the limit divided by divisor.
// If there is no limit, it uses that of the default installation.
func (g Gauge) CacheSize(divisor int64) int64 {
	const defaultLimit = 800 << 20
	if g.Limit == 0 || g.Limit == math.MaxInt64 {
		return defaultLimit / divisor
	}
	return g.Limit / divisor
}

// Pressure is how full the memory is.
type Pressure int

const (
	// Low holds nothing back.
	Low Pressure = iota
	// High begins at half of the limit. It holds back only the things that multiply work: long loops and nested loops.
	High
	// Critical begins at 70% of the limit, and holds back runs and their stages too.
	Critical
)

// Pressure returns how full the memory is now.
func (g Gauge) Pressure() Pressure {
	if g.Used == nil {
		return Low
	}
	used := g.Used()
	switch {
	case used >= g.Limit/10*7:
		return Critical
	case used >= g.Limit/2:
		return High
	}
	return Low
}

// Unlimited is the limit of work that is not held back.
const Unlimited = math.MaxInt32

// reducedParallelism is how many items, stages or runs may be active at once while they are held back.
const reducedParallelism = 8

// MaxShards returns how many shards of one loop may be active.
func (p Pressure) MaxShards() int {
	if p == Low {
		return Unlimited
	}
	return 1
}

// MaxItems returns how many items of one loop or shard may be active.
func (p Pressure) MaxItems(isInNestedRun bool) int {
	switch {
	case p == Critical:
		return 1
	case p == High && isInNestedRun:
		return reducedParallelism
	}
	return Unlimited
}

// MaxStages returns how many stages of one run may be active, not counting its daemons.
func (p Pressure) MaxStages() int {
	if p == Critical {
		return reducedParallelism
	}
	return Unlimited
}

// MaxRuns returns how many runs may be active in one namespace, counting only those that start under this pressure.
func (p Pressure) MaxRuns() int32 {
	if p == Critical {
		return reducedParallelism
	}
	return Unlimited
}
