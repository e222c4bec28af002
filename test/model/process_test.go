package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/stage"
	"windlass.dev/windlass/internal/controller/workflowrun"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload/remotepod"
)

var scheme = manager.Scheme()

// process is one life of the manager: the real controllers, with their watches and queues. Each of
// their requests waits for its turn, so only one runs at a time, and in the order that the test picks.
type process struct {
	ctrlmanager.Manager
	server *server
	cache  *laggingCache
	desk   *lockmanager.Manager

	controllers []ctrlmanager.Runnable
	stop        func()

	mutex    sync.Mutex
	requests []*request
	// subjects has the name that each reconcile is about, which is the first that it reads.
	subjects map[types.UID]string
	// arrived is signalled by each new request.
	arrived chan struct{}
}

type request struct {
	actor, what string
	write       bool
	turn        chan fault
}

// fault is what goes wrong with a request.
type fault int

const (
	noFault fault = iota
	requestLost
	answerLost
)

type controllerKey struct{}

func startProcess(api *server, programs *compile.Cache) (*process, error) {
	p := &process{server: api, cache: newCache(maps.Clone(api.objects)), subjects: map[types.UID]string{}, arrived: make(chan struct{}, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var (
		running sync.WaitGroup
		err     error
	)
	p.stop = func() { cancel(); running.Wait() }
	p.desk, err = lockmanager.Setup(p, func(context.Context) error { return nil }) // a new process starts with all that the server has
	lanes, stages := throttle.NewScheduler(), expectations.New(p.GetClient(), p.GetAPIReader())
	runOptions := workflowrun.Options{
		Clock: clock.RealClock{}, Locks: p.desk, Scheduler: lanes, StageTracker: stages, Programs: programs,
	}
	stageOptions := stage.Options{
		Clock: clock.RealClock{}, Locks: p.desk, Scheduler: lanes, Tracker: stages, Programs: programs,
		Targets: &remotepod.Targets{},
	}
	err = errors.Join(err,
		ownerindex.Setup(ctx, p.cache), workflowrun.Setup(ctx, p, runOptions), stage.Setup(p, stageOptions))
	for i, runnable := range p.controllers {
		running.Go(func() { _ = runnable.Start(context.WithValue(ctx, controllerKey{}, i)) }) // one that fails leaves a run stuck
	}
	return p, err
}

// serve does something in its turn. Event handlers are called by the test itself, and need none.
func (p *process) serve(ctx context.Context, verb string, about key, do func() error) error {
	id := controller.ReconcileIDFromContext(ctx)
	if id == "" {
		return do()
	}
	p.mutex.Lock()
	p.subjects[id] = cmp.Or(p.subjects[id], about.name)
	r := &request{
		actor: fmt.Sprint(ctx.Value(controllerKey{}), " ", p.subjects[id]), what: verb + about.kind + about.name,
		write: verb != "get", turn: make(chan fault, 1),
	}
	p.requests = append(p.requests, r)
	p.mutex.Unlock()
	select {
	case p.arrived <- struct{}{}:
	default:
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case mishap := <-r.turn:
		if mishap == noFault {
			return do()
		}
		if mishap == answerLost {
			_ = do()
		}
		return errors.New("the connection was lost")
	}
}

func (p *process) Add(runnable ctrlmanager.Runnable) error {
	p.controllers = append(p.controllers, runnable)
	return nil
}

func (p *process) GetClient() client.Client { return connection{process: p, reads: p.cache.objects} }
func (p *process) GetAPIReader() client.Reader {
	return connection{process: p, reads: p.server.objects}
}
func (p *process) GetCache() cache.Cache                { return p.cache }
func (p *process) GetFieldIndexer() client.FieldIndexer { return p.cache }
func (p *process) GetScheme() *runtime.Scheme           { return scheme }
func (p *process) GetLogger() logr.Logger               { return logr.Discard() }

func (p *process) GetEventRecorder(string) recorder.EventRecorder { return &events.FakeRecorder{} }

func (p *process) GetControllerOptions() config.Controller {
	return config.Controller{MaxConcurrentReconciles: 16, SkipNameValidation: new(true), RecoverPanic: new(false)}
}

// connection is a client that reads either the cache or the server.
type connection struct {
	client.Client
	process *process
	reads   objects
}

func (c connection) Get(ctx context.Context, name client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return c.process.serve(ctx, "get", key{kindOf(into), name.Name}, func() error { return c.reads.get(name.Name, into, options...) })
}

// List takes no turn, since the ledger lists under a mutex.
func (c connection) List(_ context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.process.cache.list(c.reads, into, (&client.ListOptions{}).ApplyOptions(options))
}

func (c connection) Create(ctx context.Context, object client.Object, _ ...client.CreateOption) error {
	return c.process.serve(ctx, "create", keyOf(object), func() error { return c.process.server.create(object) })
}

func (c connection) Patch(ctx context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return c.process.serve(ctx, "patch", keyOf(object), func() error { return c.process.server.patch(object, patch) })
}

func (c connection) Delete(ctx context.Context, object client.Object, _ ...client.DeleteOption) error {
	return c.process.serve(ctx, "delete", keyOf(object), func() error { return c.process.server.delete(object) })
}

func (c connection) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return v1alpha1.GroupVersion.WithKind(kindOf(object.(client.Object))), nil
}

func (c connection) Status() client.SubResourceWriter { return statusWriter{process: c.process} }

type statusWriter struct {
	client.SubResourceWriter
	process *process
}

func (w statusWriter) Update(ctx context.Context, object client.Object, _ ...client.SubResourceUpdateOption) error {
	return w.process.serve(ctx, "update", keyOf(object), func() error { return w.process.server.update(object) })
}
