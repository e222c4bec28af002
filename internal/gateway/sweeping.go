package gateway

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"windlass.dev/windlass/internal/gateway/layout"
	"windlass.dev/windlass/internal/gateway/retention"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/gateway/wire"
)

const (
	// SweepInterval is the time between two rounds over every repository.
	SweepInterval = 10 * time.Minute

	sweepersPerRepository = 2
)

// sweeper sweeps each repository apart from the others, so that one which is down holds up none.
type sweeper struct {
	*Gateway
	tasks *sync.WaitGroup

	mutex  sync.Mutex
	queues map[string]workqueue.TypedInterface[layout.Owner]
}

// startSweeping sweeps an owner's folders when it is deleted, and everything at intervals. A sweep
// that fails is left to the next round.
func (g *Gateway) startSweeping(ctx context.Context, tasks *sync.WaitGroup) error {
	s := &sweeper{Gateway: g, tasks: tasks, queues: map[string]workqueue.TypedInterface[layout.Owner]{}}
	ticker := g.options.Clock.NewTicker(SweepInterval)
	tasks.Go(func() {
		defer ticker.Stop()
		if g.owners.synced(ctx) {
			s.rounds(ctx, ticker.C())
		}
	})
	return g.owners.watch(ctx, tasks, func(owner layout.Owner) {
		for _, name := range g.repositories.Usable(owner.Namespace) {
			s.queue(ctx, name).Add(owner)
		}
	})
}

func (s *sweeper) queue(ctx context.Context, repository string) workqueue.TypedInterface[layout.Owner] {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if queue, found := s.queues[repository]; found {
		return queue
	}
	queue := workqueue.NewTyped[layout.Owner]()
	s.queues[repository] = queue
	context.AfterFunc(ctx, queue.ShutDown)
	for range sweepersPerRepository {
		s.tasks.Go(func() {
			for owner, closed := queue.Get(); !closed && ctx.Err() == nil; owner, closed = queue.Get() {
				s.report(ctx, s.keeper.Sweep(ctx, retention.Folder{Repository: repository, Owner: owner}))
				queue.Done(owner)
			}
		})
	}
	return queue
}

// rounds starts a round over each store at once, and at each tick unless its last is still under way.
func (s *sweeper) rounds(ctx context.Context, ticks <-chan time.Time) {
	// A store's channel has the notes of its last round, while none is under way.
	idle := map[store.Store]chan retention.Notes{}
	for {
		buckets, err := s.repositories.Buckets(ctx)
		s.report(ctx, err)
		// The volume is swept even when a bucket has taken its name.
		names := map[store.Store]string{s.repositories.Volume: wire.DefaultRepository}
		for name, bucket := range buckets {
			names[bucket] = name
		}
		next := map[store.Store]chan retention.Notes{}
		for from, name := range names {
			notes := idle[from]
			if notes == nil {
				notes = make(chan retention.Notes, 1)
				notes <- retention.Notes{}
			}
			next[from] = notes
			select {
			case last := <-notes:
				s.tasks.Go(func() { notes <- s.round(ctx, name, from, last) })
			default:
			}
		}
		idle = next
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (s *sweeper) round(ctx context.Context, name string, from store.Store, last retention.Notes) retention.Notes {
	if volume, ok := from.(*store.Volume); ok {
		s.report(ctx, volume.Tidy(ctx))
	}
	notes, err := s.keeper.Round(ctx, name, from, last)
	s.report(ctx, err)
	return notes
}

func (s *sweeper) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.options.Log.Error(err, "A sweep has failed, and is left to the next round")
	}
}
