// Package runlog decides which logs a stage, an item or an attempt has, and where each is read: from
// its pod while that exists, and then from the gateway's archive. It prints nothing.
package runlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// PodLogOpener opens a pod's log.
type PodLogOpener func(ctx context.Context, pod types.NamespacedName, options *corev1.PodLogOptions) (io.ReadCloser, error)

// ArchiveOpener opens an archived log. It returns nil if there is none.
type ArchiveOpener func(ctx context.Context, namespace string, shelf v1alpha1.StorageScope, pod, container string) (io.ReadCloser, error)

// Source is where a line comes from.
type Source struct {
	// Path is that of the stage or the item.
	Path           string
	Attempt        int32
	Pod, Container string
}

// Query narrows the logs of a node. The zero value takes the steps of every attempt, whole.
type Query struct {
	Attempt int32
	// Container may be any of the pod's, such as a sidecar.
	Container string
	// Tail is how many of the last lines of each log to take, if not zero.
	Tail int
	// Follow goes on until each container that is running has ended.
	Follow bool
	// OnlyEnded leaves out the attempt that is under way.
	OnlyEnded bool
	// SkipPods holds the names of the pods whose logs are not wanted again.
	SkipPods map[string]bool
}

// Reader reads the logs of one run, as its pods were when it was made.
type Reader struct {
	run  *v1alpha1.WorkflowRun
	live PodLogOpener
	kept ArchiveOpener
	pods map[string]*corev1.Pod
}

// Summary says what a reading has met.
type Summary struct {
	// Found counts the attempts that have a log, and Gone those whose log went with their pod.
	Found, Missing int
	// MissingReason says what has become of the logs that are gone.
	MissingReason string
}

// NewReader lists the pods of a run, or if there is a node only those of that stage or item. A run from history has none.
func NewReader(ctx context.Context, reader client.Reader, seen *runtree.Snapshot, only *runtree.Node, live PodLogOpener, kept ArchiveOpener) (*Reader, error) {
	run, namespace, chosen := seen.Run, seen.Run.Namespace, runtree.DescendantLabels(seen.Run)
	l := &Reader{run: run, live: live, kept: kept, pods: map[string]*corev1.Pod{}}
	if seen.FromHistory {
		return l, nil
	}
	if place := run.Spec.Execution.Resolve(namespace); place != nil && place.KubeconfigSecretRef != nil {
		return nil, runtree.UserErrorf("run %s has its pods in another cluster: read them there, with `kubectl logs --namespace %s --selector %s=%s`",
			run.Name, place.Namespace, v1alpha1.LabelRun, chosen[v1alpha1.LabelRun])
	} else if place != nil {
		namespace = place.Namespace
	}
	if only != nil && only.Stage != nil {
		// A Stage that a rerun has replaced has the other label, but its pods keep theirs.
		labels := only.Stage.Labels
		chosen[v1alpha1.LabelStage] = cmp.Or(labels[v1alpha1.LabelStage], labels[v1alpha1.LabelSuperseded])
		if only.Index != nil {
			chosen[v1alpha1.LabelItem] = strconv.Itoa(int(*only.Index))
		}
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(namespace), chosen); err != nil {
		return nil, fmt.Errorf("listing the pods of %s: %w", run.Name, err)
	}
	for i := range pods.Items {
		l.pods[pods.Items[i].Name] = &pods.Items[i]
	}
	return l, nil
}

// Archived reports whether the run's logs outlast their pods.
func (l *Reader) Archived() bool {
	return l.run.Status.Frozen != nil && l.run.Status.Frozen.ArchiveLogs
}

// whyLost says why the archive lacks the log of a Stage's pod that has gone.
func (l *Reader) whyLost(stage *v1alpha1.Stage) string {
	switch {
	case workload.ShouldArchiveLogs(&stage.Spec):
		return "it went with its pod before it could be archived, or has been deleted from the archive"
	case l.run.Spec.Execution.Resolve(l.run.Namespace) != nil:
		return "it went with its pod, and the logs of pods that run elsewhere are not archived"
	}
	return "it went with its pod. A workflow keeps its logs unless it has `archiveLogs: false`"
}

// AttemptOf returns the number of the attempt that a pod was made for.
func AttemptOf(pod *corev1.Pod) int32 {
	attempt, _ := strconv.ParseInt(pod.Annotations[v1alpha1.AnnotationAttempt], 10, 32) // without it, it is the first
	return max(1, int32(attempt))
}

// Read hands over the lines of a stage or an item, attempt by attempt, and adds to a tally.
func (l *Reader) Read(ctx context.Context, node *runtree.Node, query Query, tally *Summary, emit func(Source, string)) error {
	pods, attempt := node.PodNames(), int32(1)
	if pods == nil {
		return nil
	}
	// A pod that was lost before it started was replaced within its attempt, and has left no log.
	replaced := node.Execution.Launch.Number + 1 - max(1, node.Execution.Attempt)
	for _, name := range pods {
		pod, current := l.pods[name], name == node.Execution.Launch.Name
		if pod != nil {
			attempt = AttemptOf(pod)
		} else if current {
			attempt = max(1, node.Execution.Attempt)
		}
		if current && query.OnlyEnded && !node.Phase.Ended() {
			break
		}
		wanted, unsure := (query.Attempt == 0 || query.Attempt == attempt) && !query.SkipPods[name], pod == nil && !current && replaced > 0
		found := false
		if wanted || unsure {
			var err error
			found, err = l.readPod(ctx, node, Source{Path: node.Path, Attempt: attempt, Pod: name}, query, func(from Source, line string) {
				if wanted {
					emit(from, line)
				}
			})
			if err != nil {
				return fmt.Errorf("the log of %s: %w", node.Title(), err)
			}
		}
		switch {
		case unsure && !found:
			replaced--
			continue
		case wanted && found:
			tally.Found++
		case wanted && pod == nil:
			tally.Missing++
			tally.MissingReason = l.whyLost(node.Stage)
		}
		attempt++
	}
	return nil
}

// LastLines returns the last lines of a node's latest attempt that has any.
func (l *Reader) LastLines(ctx context.Context, node *runtree.Node, count int, tally *Summary) (lines []string, err error) {
	if node.Execution == nil {
		return nil, nil
	}
	// During a backoff, the current attempt has no pod yet.
	for attempt := node.Execution.Attempt; attempt >= max(1, node.Execution.Attempt-1) && *tally == (Summary{}) && err == nil; attempt-- {
		err = l.Read(ctx, node, Query{Attempt: attempt, Tail: count}, tally, func(_ Source, line string) { lines = append(lines, line) })
	}
	return lines[max(0, len(lines)-count):], err
}

func (l *Reader) readPod(ctx context.Context, node *runtree.Node, from Source, query Query, emit func(Source, string)) (found bool, err error) {
	pod := l.pods[from.Pod]
	for _, from.Container = range containers(pod, node.Work(), query.Container) {
		log, tail, err := l.open(ctx, pod, from, query)
		if err != nil {
			return found, err
		}
		if log == nil {
			continue
		}
		found = true
		if err := errors.Join(copyLines(log, tail, func(line string) { emit(from, line) }), log.Close()); err != nil {
			return found, err
		}
	}
	return found, nil
}

// initContainer brings the inputs. The archive has its log only if it failed.
const initContainer = "windlass-init"

// containers returns the steps of a pod, which may be gone, after any init container that has kept them from running.
func containers(pod *corev1.Pod, work *v1alpha1.Work, chosen string) (names []string) {
	switch {
	case chosen != "":
		return []string{chosen}
	case pod == nil && work.Steps == nil:
		return []string{initContainer, v1alpha1.MainContainer}
	case pod == nil:
		names = []string{initContainer}
		for _, step := range work.Steps {
			names = append(names, step.Name)
		}
		return names
	}
	steps := podworkload.StepNames(pod)
	for i, status := range pod.Status.InitContainerStatuses {
		sidecar := i < len(pod.Spec.InitContainers) && pod.Spec.InitContainers[i].RestartPolicy != nil
		if end := status.State.Terminated; podworkload.HasExited(status.State) && end.ExitCode != 0 && !sidecar && !slices.Contains(steps, status.Name) {
			names = append(names, status.Name)
		}
	}
	return append(names, steps...)
}

// open returns nil if the container has no log, here or in the archive. The tail is left for the caller to take.
func (l *Reader) open(ctx context.Context, pod *corev1.Pod, from Source, query Query) (log io.ReadCloser, tail int, err error) {
	var liveErr error
	if pod != nil {
		state := podworkload.StepState(pod, from.Container)
		if state.Running == nil && state.Terminated == nil {
			return nil, 0, nil
		}
		log, liveErr = l.openLive(ctx, pod, from.Container, query)
		if log != nil || apierrors.IsForbidden(liveErr) {
			return log, 0, liveErr
		}
	}
	if !l.Archived() {
		return nil, 0, liveErr
	}
	shelf := workload.RunStorageScope(v1alpha1.InheritedSettings{
		Root: l.run.Name, RootUID: v1alpha1.OriginalUID(l.run), Repository: l.run.Status.Frozen.Repository,
	})
	log, err = l.kept(ctx, l.run.Namespace, shelf, from.Pod, from.Container)
	if log == nil {
		return nil, 0, errors.Join(liveErr, err)
	}
	return log, query.Tail, nil
}

// openLive returns nil, and no error, if the pod's node does not have the log.
func (l *Reader) openLive(ctx context.Context, pod *corev1.Pod, container string, query Query) (io.ReadCloser, error) {
	state := podworkload.StepState(pod, container)
	if state.Running == nil && !podworkload.HasExited(state) {
		return nil, nil
	}
	options := &corev1.PodLogOptions{Container: container, Follow: query.Follow}
	if query.Tail > 0 {
		options.TailLines = new(int64(query.Tail))
	}
	log, err := l.live(ctx, client.ObjectKeyFromObject(pod), options)
	// For a container that it no longer has, the kubelet answers 400, or sends its error as if it were the log.
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if state.Running != nil {
		return log, nil
	}
	const longestNotice = 1024
	buffered := bufio.NewReader(log)
	start, err := buffered.Peek(longestNotice)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, log.Close())
	}
	if !bytes.ContainsRune(start, '\n') && protocol.IsKubeletError(string(start)) {
		return nil, log.Close()
	}
	return struct {
		io.Reader
		io.Closer
	}{buffered, log}, nil
}

// copyLines hands over all lines, or the last few.
func copyLines(log io.Reader, tail int, emit func(string)) error {
	var last []string
	err := ForEachLine(log, func(line string) {
		if tail == 0 {
			emit(line)
		} else {
			last = append(last[max(0, len(last)+1-tail):], line)
		}
	})
	for _, line := range last {
		emit(line)
	}
	return err
}

// ForEachLine hands over each line of a log, however long, without its newline.
func ForEachLine(log io.Reader, emit func(string)) error {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			emit(strings.TrimSuffix(line, "\n"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
