// Package memory tells the reconcilers how full the manager's memory is, and how much new work they may begin.
//
// Every limit here lets some work go on, however full the memory is. So work that has begun can always end and make
// room, even if it holds a lock or waits for a nested run.
package memory

import (
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// RecheckInterval is the pause after which work that waits for memory is looked at again.
const RecheckInterval = 5 * time.Second

// WaitState is the state of work that is held back. It has no phase.
var WaitState = v1alpha1.State{
	Reason:  v1alpha1.ReasonManagerMemory,
	Message: "waiting for other work to end: the manager is short of memory",
}

// Gauge measures memory against a limit. Its zero value has no limit.
type Gauge struct {
	// Limit is in bytes.
	Limit int64
	// Used returns the bytes in use.
	Used func() int64
}

// NewProcessGauge returns a gauge of this process's live heap against the Go runtime's memory limit.
func NewProcessGauge() Gauge {
	return Gauge{Limit: debug.SetMemoryLimit(-1), Used: liveHeap}
}

// liveHeap leaves out garbage, of which the runtime may keep as much as the limit allows.
func liveHeap() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64())
}

// SetLimitForContainer sets the Go runtime's memory limit from that of the container, unless GOMEMLIMIT has set one.
// It leaves a fifth for the program's own file and for short peaks, and in a small container up to half.
func SetLimitForContainer(containerLimit int64) {
	const leastReserve = 128 << 20
	reserve := max(containerLimit/5, min(leastReserve, containerLimit/2))
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(containerLimit - reserve)
	}
}

// CacheSize returns the limit divided by n, which is the size for one of the manager's caches.
// Without a limit, the caches are as large as with the installation's.
func (g Gauge) CacheSize(n int64) int64 {
	const installed = 800 << 20
	if g.Limit == 0 || g.Limit == math.MaxInt64 {
		return installed / n
	}
	return g.Limit / n
}

// Pressure is how full the memory is.
type Pressure int

const (
	// Low holds nothing back.
	Low Pressure = iota
	// High begins at half of the limit. It holds back only what multiplies work: long loops and nested loops.
	High
	// Critical begins at 70% of the limit, and holds back runs and their stages too.
	Critical
)

// Pressure returns how full the memory is now.
func (g Gauge) Pressure() Pressure {
	if g.Used == nil {
		return Low
	}
	switch used := g.Used(); {
	case used >= g.Limit/10*7:
		return Critical
	case used >= g.Limit/2:
		return High
	}
	return Low
}

// Unlimited is the limit of work that is not held back.
const Unlimited = math.MaxInt32

// few is how much work may be under way side by side where it is held back.
const few = 8

// MaxShards returns how many shards of one loop may be under way.
func (p Pressure) MaxShards() int {
	if p == Low {
		return Unlimited
	}
	return 1
}

// MaxItems returns how many items of one loop or shard may be under way. nested is true within a nested run.
func (p Pressure) MaxItems(nested bool) int {
	switch {
	case p == Critical:
		return 1
	case p == High && nested:
		return few
	}
	return Unlimited
}

// MaxStages returns how many stages of one run may be under way, its daemons aside.
func (p Pressure) MaxStages() int {
	if p == Critical {
		return few
	}
	return Unlimited
}

// MaxRuns returns how many of the runs that begin under this pressure may be under way in one namespace.
func (p Pressure) MaxRuns() int32 {
	if p == Critical {
		return few
	}
	return Unlimited
}
