package gc

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
)

// logsRecheckInterval is how often a run is looked at again while the logs of its pods are being archived.
const logsRecheckInterval = time.Second

// historyChecker asks the gateway whether history has a run. It is implemented by values.AsyncStore.
type historyChecker interface {
	// IsRecorded does not block. If it returns false, it requeues the waiter when the answer may have changed.
	IsRecorded(waiter client.Object, run *v1alpha1.WorkflowRun, recorder events.EventRecorder) bool
	// IsInBacklog reports whether a run that is not recorded is only waiting for its turn.
	IsInBacklog(run *v1alpha1.WorkflowRun) bool
}

// HistoryGuard keeps a finished run from being deleted until history has its record and its logs. Each controller that
// deletes runs has its own, and must add it with WatchesRawSource.
type HistoryGuard struct {
	source.Source
	history  historyChecker
	cache    client.Reader
	recorder events.EventRecorder
}

// NewHistoryGuard returns a HistoryGuard. It needs an index that Setup adds, so call Setup on the same manager.
func NewHistoryGuard(mgr manager.Manager, gateway gatewayclient.Endpoint) HistoryGuard {
	store := values.NewAsyncStore(gateway)
	return HistoryGuard{
		Source:   store,
		history:  store,
		cache:    mgr.GetClient(),
		recorder: mgr.GetEventRecorder("windlass.dev/history"),
	}
}

// String names the source in the controller's log.
func (g HistoryGuard) String() string { return "history's answers" }

// MayDelete reports whether a run may be deleted now. If not, the waiter should ask again after retryAfter.
// If that is zero, the guard requeues the waiter itself.
func (g HistoryGuard) MayDelete(
	ctx context.Context, waiter client.Object, run *v1alpha1.WorkflowRun,
) (mayDelete bool, retryAfter time.Duration) {
	if !g.history.IsRecorded(waiter, run, g.recorder) {
		return false, 0
	}
	// A run ends a moment before its last pod does, and the kubelet removes the logs of a deleted pod.
	var pods corev1.PodList
	if err := listByRun(ctx, g.cache, run.Namespace, names.LabelValue(run.Name), &pods); err != nil {
		return false, logsRecheckInterval
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; hasUnarchivedLogs(pod) && pod.DeletionTimestamp == nil {
			return false, logsRecheckInterval
		}
	}
	return true, 0
}
