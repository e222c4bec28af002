package follow_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/follow"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runlog"
)

// simulation is a cluster in memory, on a simulated clock, with one run that is being followed.
type simulation struct {
	*WithT
	client.WithWatch
	t       *testing.T
	run     *v1alpha1.WorkflowRun
	console *gbytes.Buffer
	results chan follow.Result

	mutex    sync.Mutex
	watchers []watch.Interface
	logs     map[string]log
	// archive is nil if no logs are archived.
	archive runlog.ArchiveOpener
}

// log answers one request for a pod's log.
type log func(ctx context.Context, options *corev1.PodLogOptions) (io.Reader, error)

func simulate(t *testing.T, scenario func(sim *simulation)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		sim := &simulation{
			WithT:   NewWithT(t),
			t:       t,
			console: gbytes.NewBuffer(),
			results: make(chan follow.Result, 1),
			logs:    map[string]log{},
		}
		scheme := runtime.NewScheme()
		sim.Expect(corev1.AddToScheme(scheme)).To(Succeed())
		sim.Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
		sim.run = &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "run", UID: "run"}}
		indexByName := func(object client.Object) []string { return []string{object.GetName()} }
		sim.WithWatch = fake.NewClientBuilder().WithScheme(scheme).
			WithIndex(sim.run, "metadata.name", indexByName).Build()
		sim.save(sim.run)
		scenario(sim)
	})
}

func (sim *simulation) follow() {
	follower := follow.Follower{
		Client:      sim,
		OpenLog:     sim.openLog,
		OpenArchive: sim.archive,
		Console:     console.New(sim.console),
	}
	subject := sim.run.DeepCopy()
	go func() {
		result, err := follower.Follow(sim.t.Context(), subject)
		sim.Expect(err).NotTo(HaveOccurred())
		sim.results <- result
	}()
	synctest.Wait()
}

func (sim *simulation) Watch(
	ctx context.Context, list client.ObjectList, options ...client.ListOption,
) (watch.Interface, error) {
	watcher, err := sim.WithWatch.Watch(ctx, list, options...)
	sim.mutex.Lock()
	defer sim.mutex.Unlock()
	sim.watchers = append(sim.watchers, watcher)
	return watcher, err
}

func (sim *simulation) breakWatches() {
	sim.mutex.Lock()
	defer sim.mutex.Unlock()
	for _, watcher := range sim.watchers {
		watcher.Stop()
	}
}

func (sim *simulation) openLog(
	ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions,
) (io.ReadCloser, error) {
	sim.mutex.Lock()
	answer := sim.logs[pod.Name]
	sim.mutex.Unlock()
	reader, err := answer(ctx, options)
	return io.NopCloser(reader), err
}

// save writes an object, and waits until the follower has done all that it can without time passing.
func (sim *simulation) save(object client.Object) {
	if object.GetResourceVersion() == "" {
		sim.Expect(sim.Create(sim.t.Context(), object)).To(Succeed())
	} else {
		sim.Expect(sim.Update(sim.t.Context(), object)).To(Succeed())
	}
	synctest.Wait()
}

func childOf(owner client.Object, kind, name, stage string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: "ns", Name: name, UID: types.UID(name),
		Labels:          map[string]string{v1alpha1.LabelRun: "run", v1alpha1.LabelStage: stage},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind(kind))},
	}
}

func stageOf(run *v1alpha1.WorkflowRun, name string) *v1alpha1.Stage {
	objectName := names.Stage(run.Name, run.UID, name, run.Status.Round.Number)
	return &v1alpha1.Stage{
		ObjectMeta: childOf(run, v1alpha1.KindWorkflowRun, objectName, name),
		Spec:       v1alpha1.StageSpec{Work: v1alpha1.Work{Container: &v1alpha1.Container{}}},
	}
}

var (
	running    = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	terminated = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}
)

func (sim *simulation) launch(stage *v1alpha1.Stage, number int, state corev1.ContainerState, answer log) {
	sim.start(podOf(stage, number, state), answer)
}

func podOf(stage *v1alpha1.Stage, number int, state corev1.ContainerState) *corev1.Pod {
	name := fmt.Sprintf("%s-%d", stage.Name, number)
	return &corev1.Pod{
		ObjectMeta: childOf(stage, v1alpha1.KindStage, name, stage.Labels[v1alpha1.LabelStage]),
		Status: corev1.PodStatus{
			ContainerStatuses: []corev1.ContainerStatus{{Name: v1alpha1.MainContainer, State: state}},
		},
	}
}

func (sim *simulation) start(pod *corev1.Pod, answer log) {
	sim.mutex.Lock()
	sim.logs[pod.Name] = answer
	sim.mutex.Unlock()
	sim.save(pod)
}

func (sim *simulation) set(stage *v1alpha1.Stage, phase v1alpha1.Phase, reason, message string) {
	stage.Status.State = v1alpha1.State{Phase: phase, Reason: reason, Message: message}
	sim.save(stage)
}

// end ends the run, and returns all the lines that were written.
func (sim *simulation) end(phase v1alpha1.Phase) []string {
	sim.run.Status.State = v1alpha1.State{Phase: phase}
	sim.save(sim.run)
	sim.Expect((<-sim.results).Phase).To(Equal(phase))
	return sim.lines()
}

func (sim *simulation) lines() []string {
	return strings.Split(strings.TrimSuffix(string(sim.console.Contents()), "\n"), "\n")
}

// stamped returns a log with timestamps, as a node serves it. Every two lines share one second.
func stamped(options *corev1.PodLogOptions, lines ...string) io.Reader {
	var text strings.Builder
	for i, line := range lines {
		at := time.Date(2026, 1, 1, 0, 0, 0, i*int(time.Second/2), time.UTC)
		if options.SinceTime == nil || !at.Before(options.SinceTime.Time) {
			text.WriteString(at.Format(time.RFC3339Nano) + " " + line)
		}
	}
	return strings.NewReader(text.String())
}

func completeLog(lines ...string) log {
	return func(_ context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
		return stamped(options, lines...), nil
	}
}

// silentReader is a connection on which nothing more arrives.
type silentReader struct{ done <-chan struct{} }

func (s silentReader) Read([]byte) (int, error) {
	<-s.done
	return 0, context.Canceled
}
