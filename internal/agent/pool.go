package agent

import (
	"context"
	"slices"
	"sync"
)

// maxCalls bounds the requests in flight.
const maxCalls = 512

// pool shares the room for requests among runs. A run gets another slot only while it has fewer than
// are free. So one run takes half of them at most, and however slow its calls are, there is always
// room for the next run's.
type pool struct {
	mutex sync.Mutex
	// active counts the slots of each run, and total those of all.
	active map[string]int
	total  int
	// waiting holds, oldest first, those of each run that found no room.
	waiting map[string][]waiter
}

type waiter struct {
	// name tells one that is waiting already.
	name string
	wake func()
}

func newPool() *pool { return &pool{active: map[string]int{}, waiting: map[string][]waiter{}} }

func (p *pool) admits(run string) bool { return p.active[run] < maxCalls-p.total }

// take gives a run a slot, or else has the waiter woken when it may try again.
func (p *pool) take(run string, w waiter) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.admits(run) {
		p.active[run]++
		p.total++
		return true
	}
	if !slices.ContainsFunc(p.waiting[run], func(other waiter) bool { return other.name == w.name }) {
		p.waiting[run] = append(p.waiting[run], w)
	}
	return false
}

// await is take for a caller that can wait.
func (p *pool) await(ctx context.Context, run, name string) error {
	defer p.offer()
	woken := make(chan struct{}, 1)
	for !p.take(run, waiter{name: name, wake: func() { woken <- struct{}{} }}) {
		select {
		case <-woken:
		case <-ctx.Done():
			p.forget(run, name)
			return ctx.Err()
		}
	}
	return nil
}

func (p *pool) forget(run, name string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.keep(run, slices.DeleteFunc(p.waiting[run], func(w waiter) bool { return w.name == name }))
}

func (p *pool) keep(run string, waiters []waiter) {
	if p.waiting[run] = waiters; len(waiters) == 0 {
		delete(p.waiting, run)
	}
}

func (p *pool) give(run string) {
	p.mutex.Lock()
	p.total--
	if p.active[run]--; p.active[run] == 0 {
		delete(p.active, run)
	}
	p.mutex.Unlock()
	p.offer()
}

// offer wakes the oldest waiter of each run that there is room for. Whoever is woken calls it in turn,
// so that the offer passes on from one that no longer wants it.
func (p *pool) offer() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for run, waiters := range p.waiting {
		if p.admits(run) {
			waiters[0].wake()
			p.keep(run, waiters[1:])
		}
	}
}
