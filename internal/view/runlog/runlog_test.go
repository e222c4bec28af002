package runlog_test

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

// launch says what remains of one of a stage's pods.
type launch struct {
	// podAttempt is the attempt of the pod. It is 0 if the pod has been deleted.
	podAttempt int
	// nodeLog and archivedLog are empty if the node or the archive does not have the log.
	nodeLog, archivedLog string
}

// newReader returns a reader for a run with one stage, and the stage's node.
func newReader(t *testing.T, stageStatus string, launches []launch) (*runlog.Reader, *runtree.Node) {
	t.Helper()
	objects := runtreetest.New(t)
	run := objects.Run("r", `{status: {phase: Running, frozen: {hash: h, archiveLogs: true}}}`)
	stage := objects.Stage(run, "s", `{spec: {container: {image: x}}, status: `+stageStatus+`}`)
	launchByPod := map[string]launch{}
	for number, launch := range launches {
		name := names.Launch(stage.Name, stage.UID, int32(number))
		launchByPod[name] = launch
		if launch.podAttempt > 0 {
			pod := kubetest.Decode[corev1.Pod](t, `{status: {containerStatuses: [{name: main, state: {running: {}}}]}}`)
			pod.Labels = stage.Labels
			pod.Annotations = map[string]string{v1alpha1.AnnotationAttempt: strconv.Itoa(launch.podAttempt)}
			objects.Add(name, pod)
		}
	}
	openPodLog := func(_ context.Context, pod types.NamespacedName, _ *corev1.PodLogOptions) (io.ReadCloser, error) {
		if log := launchByPod[pod.Name].nodeLog; log != "" {
			return io.NopCloser(strings.NewReader(log)), nil
		}
		return nil, apierrors.NewBadRequest("the container has been removed")
	}
	openArchive := func(_ context.Context, _ string, _ v1alpha1.StorageScope, pod, name string) (io.ReadCloser, error) {
		if log := launchByPod[pod].archivedLog; log != "" && name == v1alpha1.MainContainer {
			return io.NopCloser(strings.NewReader(log)), nil
		}
		return nil, nil
	}
	reader, err := runlog.NewReader(t.Context(), objects.Client(), objects.Snapshot(run), nil, openPodLog, openArchive)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return reader, objects.Node(run, "s")
}

func TestRead(t *testing.T) {
	const secondAttempt = `{phase: Running, attempt: 2}`
	archivedThenLive := []launch{{archivedLog: "a\nb\n"}, {podAttempt: 2, nodeLog: "c"}}
	for name, test := range map[string]struct {
		status   string
		launches []launch
		query    runlog.Query
		// want has each line after the number of its attempt.
		want        []string
		wantMissing int
	}{
		"every attempt, from the archive or from its pod": {
			status: secondAttempt, launches: archivedThenLive,
			want: []string{"1 a", "1 b", "2 c"},
		},
		"one attempt": {
			status: secondAttempt, launches: archivedThenLive, query: runlog.Query{Attempt: 2},
			want: []string{"2 c"},
		},
		"the tail of each attempt that has ended": {
			status: secondAttempt, launches: archivedThenLive, query: runlog.Query{OnlyEnded: true, Tail: 1},
			want: []string{"1 b"},
		},
		"the archive, if the node has lost the log": {
			status: `{phase: Failed, attempt: 1}`, launches: []launch{{podAttempt: 1, archivedLog: "a\n"}},
			want: []string{"1 a"},
		},
		"a log that was deleted with its pod": {
			status: secondAttempt, launches: []launch{{}, {podAttempt: 2, nodeLog: "c\n"}},
			want: []string{"2 c"}, wantMissing: 1,
		},
		"a pod that was replaced within its attempt": {
			status:   `{phase: Failed, attempt: 2, launch: {number: 2}}`,
			launches: []launch{{}, {archivedLog: "a\n"}, {archivedLog: "b\n"}},
			want:     []string{"1 a", "2 b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			reader, node := newReader(t, test.status, test.launches)
			var (
				summary runlog.Summary
				lines   []string
			)

			err := reader.Read(t.Context(), node, test.query, &summary, func(source runlog.Source, line string) {
				lines = append(lines, fmt.Sprint(source.Attempt, " ", line))
			})

			g.Expect(lines, err).To(Equal(test.want))
			g.Expect(summary.Missing).To(Equal(test.wantMissing))
		})
	}
}

func TestAddLogsToCauses(t *testing.T) {
	for name, test := range map[string]struct {
		archivedLog  string
		wantLog      []string
		wantProblem  bool
		suggestsLogs bool
	}{
		"a long log":    {archivedLog: "a\nb\nc\n", wantLog: []string{"b", "c"}, suggestsLogs: true},
		"a short log":   {archivedLog: "a\n", wantLog: []string{"a"}},
		"a missing log": {wantProblem: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			reader, node := newReader(t, `{phase: Failed, attempt: 1}`, []launch{{archivedLog: test.archivedLog}})
			explanation := runtree.Explain(node)

			runlog.AddLogsToCauses(t.Context(), &explanation, 2, func() (*runlog.Reader, error) { return reader, nil })

			cause := explanation.Causes[0]
			g.Expect(cause.Log).To(Equal(test.wantLog))
			hasProblem := cause.LogProblem != ""
			g.Expect(hasProblem).To(Equal(test.wantProblem))
			g.Expect(cause.Next != nil).To(Equal(test.suggestsLogs))
		})
	}
}
