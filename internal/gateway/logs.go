package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/layout"
	"windlass.dev/windlass/internal/gateway/problem"
	"windlass.dev/windlass/internal/gateway/store"
)

// initContainer brings the runner and the inputs. Its log matters only if it has failed.
const initContainer = "windlass-init"

// lostLog has the starts of what a kubelet sends, as a success, in the place of a log that it no longer has.
var lostLog = []string{"unable to retrieve container logs for ", "failed to try resolving symlinks in path "}

var errNothingNew = errors.New("the log is no longer than the one that is kept")

func (g *Gateway) archiveLogs(w http.ResponseWriter, r *http.Request, from caller) error {
	owner, err := ownerOf(r)
	if err != nil {
		return err
	}
	ctx, name := r.Context(), r.PathValue("pod")
	if !layout.Reaches(owner.LogFolder(name), layout.Log) {
		return problem.New(http.StatusBadRequest, "%.300q is not the name of a pod", name)
	}
	to, err := g.openRepository(r, from, owner.Namespace)
	if err != nil {
		return err
	}
	switch pod, err := g.core.Pods(owner.Namespace).Get(ctx, name, metav1.GetOptions{}); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return fmt.Errorf("asking the API server for pod %s: %w", name, err)
	case pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep:
		return problem.New(http.StatusForbidden, "pod %s is not a stage's, so its logs are not kept", name)
	default:
		// One log that cannot be had does not cost the others.
		for _, container := range haveRun(pod) {
			if failure := g.archiveLog(ctx, pod, container, to, owner.LogKey(name, container)); err == nil {
				err = failure
			}
		}
		if err != nil {
			return err
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// haveRun returns the containers whose logs are kept.
func haveRun(pod *corev1.Pod) (names []string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := status.State.Terminated
		ran := status.State.Running != nil || ended != nil || status.LastTerminationState.Terminated != nil
		if ran && (status.Name != initContainer || ended != nil && ended.ExitCode != 0) {
			names = append(names, status.Name)
		}
	}
	return names
}

// archiveLog stores a container's log, unless that would lose some of what is kept.
func (g *Gateway) archiveLog(ctx context.Context, pod *corev1.Pod, container string, to store.Store, key string) error {
	kept, err := to.Size(ctx, key)
	if problem.IsNotFound(err) {
		kept = -1
	} else if err != nil {
		return err
	}
	stream, err := g.core.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).Stream(ctx)
	// The kubelet answers 400 for a container that it no longer has.
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the log of container %s: %w", container, err)
	}
	defer stream.Close()
	log := bufio.NewReader(&longerThan{log: stream, short: kept})
	for _, notice := range lostLog {
		if start, _ := log.Peek(len(notice)); string(start) == notice { // Put meets the error again
			return nil
		}
	}
	if _, err = to.Put(ctx, key, log, store.ManagerLane); errors.Is(err, errNothingNew) {
		return nil
	}
	return err
}

// longerThan fails at its end, unless it has passed a length.
type longerThan struct {
	log io.Reader
	// short is how much more may come without passing it.
	short int64
	end   error
}

func (l *longerThan) Read(data []byte) (n int, _ error) {
	if l.end != nil {
		return 0, l.end
	}
	n, l.end = l.log.Read(data)
	if l.short -= int64(n); errors.Is(l.end, io.EOF) && l.short >= 0 {
		l.end = errNothingNew
	}
	return n, l.end
}
