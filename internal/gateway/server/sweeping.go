package server

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/retention"
)

const (
	// SweepInterval is the time between two rounds over every repository.
	SweepInterval = 10 * time.Minute

	workersPerQueue = 2
	grantTimeout    = time.Minute
)

// sweeper sweeps each repository apart from the others, so that one which is down holds up none.
type sweeper struct {
	*Gateway
	tasks *sync.WaitGroup

	mutex  sync.Mutex
	queues map[string]workqueue.TypedInterface[sweep]
}

// deletedOwner is an owner that a watch has seen go.
type deletedOwner struct {
	keys.Owner
	created time.Time
}

// sweep is a deleted owner, and the namespace that it was in.
type sweep struct {
	owner     keys.Owner
	namespace *namespaces.Identity
}

// startSweeping sweeps an owner's folders when it is deleted, and everything at intervals. A sweep
// that fails is left to the next round. It returns once every owner is being watched, or ctx has ended,
// so that the gateway stores nothing for an owner whose deletion it could miss.
func (g *Gateway) startSweeping(ctx context.Context, tasks *sync.WaitGroup) error {
	s := &sweeper{Gateway: g, tasks: tasks, queues: map[string]workqueue.TypedInterface[sweep]{}}
	deleted := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[deletedOwner]())
	if err := g.owners.watch(ctx, tasks, deleted.Add); err != nil {
		return err
	}
	if !g.owners.synced(ctx) {
		deleted.ShutDown()
		return nil
	}
	g.watching.Store(true)
	work(ctx, tasks, deleted, func(owner deletedOwner) {
		if err := s.noteDeletion(ctx, owner); err != nil {
			s.report(ctx, err)
			deleted.AddRateLimited(owner)
			return
		}
		deleted.Forget(owner)
	})
	ticker := g.options.Clock.NewTicker(SweepInterval)
	tasks.Go(func() {
		defer ticker.Stop()
		s.rounds(ctx, ticker.C())
	})
	return nil
}

// work handles the items of a queue until ctx ends.
func work[T comparable](ctx context.Context, tasks *sync.WaitGroup, queue workqueue.TypedInterface[T], handle func(T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	for range workersPerQueue {
		tasks.Go(func() {
			for item, closed := queue.Get(); !closed && ctx.Err() == nil; item, closed = queue.Get() {
				handle(item)
				queue.Done(item)
			}
		})
	}
}

func (s *sweeper) noteDeletion(ctx context.Context, deleted deletedOwner) error {
	namespace, sweepNow, err := s.keeper.ObserveDeletion(ctx, deleted.Owner, deleted.created)
	if !sweepNow {
		return err
	}
	for _, name := range s.repositories.AllowedNames(namespace.Name) {
		s.queue(ctx, name).Add(sweep{owner: deleted.Owner, namespace: &namespace})
	}
	return nil
}

func (s *sweeper) queue(ctx context.Context, name string) workqueue.TypedInterface[sweep] {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if queue, found := s.queues[name]; found {
		return queue
	}
	queue := workqueue.NewTyped[sweep]()
	s.queues[name] = queue
	work(ctx, s.tasks, queue, func(due sweep) {
		s.report(ctx, s.keeper.SweepFolder(ctx, *due.namespace, retention.Folder{Repository: name, Owner: due.owner}))
	})
	return queue
}

// rounds asks for a round over each repository at once, at each tick, and when the settings have changed.
func (s *sweeper) rounds(ctx context.Context, ticks <-chan time.Time) {
	housekeeping := s.onRequest(ctx, func() {
		s.report(ctx, s.repositories.Volume.RemoveTempFiles(ctx))
		s.report(ctx, s.discardRecords(ctx))
	})
	requests := map[string]chan struct{}{}
	for {
		request(housekeeping)
		for _, name := range s.repositories.Names() {
			if requests[name] == nil {
				var notes retention.SweepHints
				requests[name] = s.onRequest(ctx, func() { notes = s.round(ctx, name, notes) })
			}
			request(requests[name])
		}
		select {
		case <-ticks:
		case <-s.settingsChanged:
		case <-ctx.Done():
			return
		}
	}
}

// onRequest returns a channel for request. It calls do after each request, and never twice at a time.
func (s *sweeper) onRequest(ctx context.Context, do func()) chan struct{} {
	requests := make(chan struct{}, 1)
	s.tasks.Go(func() {
		for {
			select {
			case <-requests:
				do()
			case <-ctx.Done():
				return
			}
		}
	})
	return requests
}

// request puts a request into a channel with room for one, unless one is waiting there already.
func request(requests chan<- struct{}) {
	select {
	case requests <- struct{}{}:
	default:
	}
}

func (s *sweeper) round(ctx context.Context, name string, last retention.SweepHints) retention.SweepHints {
	whole, err := s.openWhenGranted(ctx, name)
	if err != nil {
		s.report(ctx, err)
		return last
	}
	registerErr := whole.Register(ctx)
	s.report(ctx, registerErr)
	notes, err := s.keeper.SweepRepository(ctx, whole, last)
	s.report(ctx, err)
	if registerErr == nil {
		s.report(ctx, whole.MoveFromVolume(ctx))
	}
	return notes
}

// openWhenGranted waits for the manager to grant the Secret of a repository that has just been listed.
func (s *sweeper) openWhenGranted(ctx context.Context, name string) (whole *repository.Repository, err error) {
	// The last try's error says more than that of the wait.
	_ = wait.PollUntilContextTimeout(ctx, time.Second, grantTimeout, true, func(context.Context) (bool, error) {
		whole, err = s.repositories.Get(ctx, name)
		return !apierrors.IsForbidden(err), nil
	})
	return whole, err
}

func (s *sweeper) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		s.options.Log.Error(err, "A sweep has failed, and will be tried again")
	}
}

// recordedRuns implements retention.History.
type recordedRuns struct {
	recorder  *recorder.Recorder
	retention time.Duration
}

func (r recordedRuns) Retention() time.Duration { return r.retention }

func (r recordedRuns) FindRecord(ctx context.Context, uid string) (*retention.Record, error) {
	entry, err := r.recorder.Stat(ctx, uid)
	if entry == nil {
		return nil, err
	}
	return &retention.Record{NamespaceUID: entry.NamespaceUID, Finished: entry.Finished}, nil
}
