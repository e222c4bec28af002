package summarycache

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// endedStage returns an ended Stage of the run "run", with 100 items.
func endedStage(name string, finalizers ...string) *v1alpha1.Stage {
	run := &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Name: "run", UID: "run"}}
	owner := metav1.NewControllerRef(run, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{
		Namespace: "n", Name: name, ResourceVersion: "1", Finalizers: finalizers,
		OwnerReferences: []metav1.OwnerReference{*owner},
	}}
	v1alpha1.MarkChildAsStarted(stage)
	stage.Status.Phase = v1alpha1.PhaseSucceeded
	stage.Status.Items = make([]v1alpha1.ItemStatus, 100)
	return stage
}

// fakeStages stands in for an API server, or for a cache, that has some Stages.
type fakeStages struct {
	byName map[string]*v1alpha1.Stage
	reads  int
	err    error
}

func (s *fakeStages) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	s.reads++
	stage := s.byName[key.Name]
	if s.err != nil {
		return s.err
	}
	if stage == nil {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	stage.DeepCopyInto(into.(*v1alpha1.Stage))
	return nil
}

func (s *fakeStages) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	list := into.(*v1alpha1.StageList)
	for _, stage := range s.byName {
		list.Items = append(list.Items, *stage)
	}
	return nil
}

// fixture is a reader whose cache gets the events of its server through a filter.
type fixture struct {
	*reader
	server, cached *fakeStages
	events         *filteredWatch
}

func newFixture() *fixture {
	f := &fixture{
		server: &fakeStages{byName: map[string]*v1alpha1.Stage{}},
		cached: &fakeStages{byName: map[string]*v1alpha1.Stage{}},
	}
	s := newStore(1 << 20)
	f.reader = &reader{store: s, cache: f.cached, apiReader: f.server}
	f.events = &filteredWatch{filter: &filter{store: s, evicted: s.evicted[reflect.TypeFor[*v1alpha1.Stage]()]}}
	return f
}

func (f *fixture) send(kind watch.EventType, stage *v1alpha1.Stage) {
	f.server.byName[stage.Name] = stage
	for _, event := range f.events.translate(watch.Event{Type: kind, Object: stage.DeepCopy()}) {
		f.cached.byName[stage.Name] = event.Object.(*v1alpha1.Stage)
		if event.Type == watch.Deleted {
			delete(f.cached.byName, stage.Name)
		}
	}
}

func (f *fixture) relist(all ...*v1alpha1.Stage) {
	f.events.isListing = true
	f.events.evicted.beginList()
	for _, stage := range all {
		f.send(watch.Added, stage)
	}
	f.events.translate(endOfList())
}

func endOfList() watch.Event {
	end := metav1.ObjectMeta{ResourceVersion: "1"}
	end.Annotations = map[string]string{metav1.InitialEventsAnnotationKey: "true"}
	return watch.Event{Type: watch.Bookmark, Object: &v1alpha1.Stage{ObjectMeta: end}}
}

func (f *fixture) get(name string, options ...client.GetOption) (*v1alpha1.Stage, error) {
	var stage v1alpha1.Stage
	key := client.ObjectKey{Namespace: "n", Name: name}
	if err := f.Get(context.Background(), key, &stage, options...); err != nil {
		return nil, err
	}
	return &stage, nil
}

func TestAStageThatHasJustFinishedIsReadWholeWithoutARequest(t *testing.T) {
	g, f := NewWithT(t), newFixture()
	held, released := endedStage("a", v1alpha1.FinalizerOutcome), endedStage("a")
	released.ResourceVersion = "2"

	f.send(watch.Modified, held)
	g.Expect(f.cached.byName["a"].Status.Items).To(BeEmpty())
	g.Expect(f.get("a")).To(Equal(held))
	g.Expect(f.get("a", AllowSummary)).To(Satisfy(IsSummary))

	f.send(watch.Modified, released)
	g.Expect(f.cached.byName).To(BeEmpty())
	g.Expect(f.get("a")).To(Equal(released))
	g.Expect(f.get("a", AllowSummary)).To(And(Satisfy(IsSummary), HaveField("ResourceVersion", "2")))

	f.send(watch.Deleted, released)
	g.Expect(f.get("a")).Error().To(Satisfy(apierrors.IsNotFound))
	g.Expect(f.server.reads).To(BeZero())
}

func TestAStageThatFinishedEarlierIsReadOnce(t *testing.T) {
	g, f := NewWithT(t), newFixture()
	f.relist(endedStage("held", v1alpha1.FinalizerOutcome), endedStage("evicted"), endedStage("deleted"))
	f.relist(endedStage("held", v1alpha1.FinalizerOutcome), endedStage("evicted"))
	g.Expect(f.get("deleted")).Error().To(Satisfy(apierrors.IsNotFound))
	g.Expect(f.server.reads).To(BeZero())

	f.server.err = errors.New("it is down")
	var list v1alpha1.StageList
	g.Expect(f.get("held")).Error().To(MatchError(f.server.err))
	g.Expect(f.List(t.Context(), &list, client.InNamespace("n"), WithEvictedStages("run"))).To(MatchError(f.server.err))

	f.server.err, f.server.reads, list.Items = nil, 0, nil
	g.Expect(f.List(t.Context(), &list, client.InNamespace("n"), WithEvictedStages("run"))).To(Succeed())
	g.Expect(list.Items).To(ConsistOf(HaveField("Name", "held"), *endedStage("evicted")))
	g.Expect(f.get("evicted")).To(Equal(endedStage("evicted")))
	g.Expect(f.server.reads).To(Equal(1))
}

func TestOnlyWhatNobodyActsOnIsSummarizedOrEvicted(t *testing.T) {
	run := func(change func(*v1alpha1.WorkflowRun)) *v1alpha1.WorkflowRun {
		run := &v1alpha1.WorkflowRun{ObjectMeta: endedStage("owned").ObjectMeta}
		run.Status.Phase = v1alpha1.PhaseFailed
		run.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionCompleted}}
		change(run)
		return run
	}
	rerun := &v1alpha1.Rerun{Count: 1}
	nesting := func(root string) *v1alpha1.NestedRunOrigin {
		return &v1alpha1.NestedRunOrigin{InheritedSettings: v1alpha1.InheritedSettings{Root: root}}
	}
	running, alone := endedStage("a"), endedStage("a")
	running.Status.Phase, alone.OwnerReferences = v1alpha1.PhaseRunning, nil
	calls := &v1alpha1.TaskSet{ObjectMeta: running.ObjectMeta}
	completed := calls.DeepCopy()
	completed.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionCompleted, Status: metav1.ConditionTrue}}

	for name, c := range map[string]struct {
		object client.Object
		want   string
	}{
		"a running Stage":           {running, "whole"},
		"a Stage that stands alone": {alone, "summary"},
		"a Stage with remote pods":  {endedStage("a", v1alpha1.FinalizerRemotePods), "summary"},
		"another's finalizer":       {endedStage("a", "example.com/keep"), "evicted"},
		"an open TaskSet":           {calls, "whole"},
		"a completed TaskSet":       {completed, "evicted"},
		"an outermost run":          {run(func(*v1alpha1.WorkflowRun) {}), "summary"},
		"a run that was edited":     {run(func(r *v1alpha1.WorkflowRun) { r.Generation++ }), "whole"},
		"a run to rerun":            {run(func(r *v1alpha1.WorkflowRun) { r.Spec.Rerun = rerun }), "whole"},
		"the run of a lone Stage":   {run(func(r *v1alpha1.WorkflowRun) { r.Spec.Nesting = nesting("") }), "summary"},
		"a nested run": {
			run(func(r *v1alpha1.WorkflowRun) { r.Spec.Nesting = nesting("root") }),
			"evicted",
		},
	} {
		got := "whole"
		shrunk, evicted := (&filter{evicted: newEvictedIndex()}).shrink(c.object)
		if evicted {
			got = "evicted"
		} else if IsSummary(shrunk) {
			got = "summary"
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestTheSummaryOfARunIsSmall(t *testing.T) {
	large := strings.Repeat("x", 10_000)
	values := v1alpha1.Values{"v": {Raw: []byte(large)}}
	workflow := &v1alpha1.WorkflowSpec{Stages: []v1alpha1.StageDefinition{{Name: large}}}
	run := &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Annotations: map[string]string{"copy": large, v1alpha1.AnnotationStartedAs: "a/b"},
		},
		Spec: v1alpha1.WorkflowRunSpec{Workflow: workflow, Params: values},
		Status: v1alpha1.WorkflowRunStatus{
			State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}, Outputs: values,
			Stages:     []v1alpha1.StageSummary{{Name: large}},
			Frozen:     &v1alpha1.FrozenDefinitions{Workflow: workflow, TTL: &v1alpha1.TTL{Succeeded: "1h"}},
			Conditions: []metav1.Condition{{Type: v1alpha1.ConditionCompleted}},
		},
	}
	before := run.DeepCopy()
	summary := summarize(run).(*v1alpha1.WorkflowRun)

	g := NewWithT(t)
	g.Expect(run).To(Equal(before))
	g.Expect(summary.Annotations).To(Equal(map[string]string{v1alpha1.AnnotationStartedAs: "a/b"}))
	g.Expect(summary.Spec).To(BeZero())
	g.Expect(summary.Status).To(Equal(v1alpha1.WorkflowRunStatus{
		State: run.Status.State, Frozen: &v1alpha1.FrozenDefinitions{TTL: run.Status.Frozen.TTL},
	}))
}

// largeServer serves 640,000 finished items, in pages or as a stream, and notes the largest live heap on the way.
type largeServer struct {
	streams bool
	peak    int64
}

const shardCount = 6400

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// shard returns one of the Stages. The first half belong to a loop that is still running.
func (b *largeServer) shard(number int) *v1alpha1.Stage {
	if number%1000 == 999 {
		b.peak = max(b.peak, liveHeap())
	}
	if number < shardCount/2 {
		return endedStage(fmt.Sprint("held-", number), v1alpha1.FinalizerOutcome)
	}
	return endedStage(fmt.Sprint("released-", number))
}

func (b *largeServer) list(_ context.Context, options metav1.ListOptions) (apiruntime.Object, error) {
	page := &v1alpha1.StageList{}
	next, _ := strconv.Atoi(options.Continue) // the first page has none
	for ; next < shardCount; next++ {
		// Like the API server, it ignores the limit if any version will do.
		if options.ResourceVersion == "" && len(page.Items) == int(options.Limit) {
			page.Continue = strconv.Itoa(next)
			break
		}
		page.Items = append(page.Items, *b.shard(next))
	}
	return page, nil
}

func (b *largeServer) watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	events := make(chan watch.Event)
	if options.SendInitialEvents == nil {
		return watch.NewProxyWatcher(events), nil
	}
	if !b.streams {
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	go func() {
		for number := range shardCount {
			events <- watch.Event{Type: watch.Added, Object: b.shard(number)}
		}
		events <- endOfList()
	}()
	return watch.NewProxyWatcher(events), nil
}

func TestAnInformerNeverHoldsTheFinishedItems(t *testing.T) {
	for name, streams := range map[string]bool{"streamed": true, "listed": false} {
		t.Run(name, func(t *testing.T) {
			g, before := NewWithT(t), liveHeap()
			server, s := &largeServer{streams: streams}, newStore(1<<20)
			source := &toolscache.ListWatch{ListWithContextFunc: server.list, WatchFuncWithContext: server.watch}
			informer := s.newInformer(source, &v1alpha1.Stage{}, 0, nil)
			go informer.RunWithContext(t.Context())
			g.Eventually(informer.HasSynced, 5*time.Minute).Should(BeTrue())

			g.Expect(informer.GetStore().List()).To(HaveLen(shardCount / 2))
			g.Expect(s.evicted[reflect.TypeFor[*v1alpha1.Stage]()].namesOf("run")).To(HaveLen(shardCount / 2))
			g.Expect(max(server.peak, liveHeap())-before).To(BeNumerically("<", 20<<20), "the items take about 200 MiB")
		})
	}
}
