package gc

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
)

// logsPause is the time until a run whose logs are still being archived is looked at again.
const logsPause = time.Second

// HistoryGuard keeps a finished run from being deleted until history has all that it is to keep. It is a source
// of one controller.
type HistoryGuard struct {
	*values.AsyncStore
	pods     collector
	recorder events.EventRecorder
}

// NewHistoryGuard returns a gate. Setup must be called on the same manager.
func NewHistoryGuard(mgr manager.Manager, gateway gatewayclient.Endpoint) HistoryGuard {
	return HistoryGuard{AsyncStore: values.NewAsyncStore(gateway), pods: collector{client: mgr.GetClient()}, recorder: mgr.GetEventRecorder("windlass.dev/history")}
}

// MayDelete reports whether a run may be deleted now. If not, the waiter is to look again after the pause,
// or without one will be woken.
func (g HistoryGuard) MayDelete(ctx context.Context, waiter client.Object, run *v1alpha1.WorkflowRun) (passes bool, pause time.Duration) {
	if !g.IsRecorded(waiter, run, g.recorder) {
		return false, 0
	}
	// A run ends a moment before its last pod does, and the kubelet removes a deleted pod's logs.
	var pods corev1.PodList
	err := g.pods.byRun(ctx, run.Namespace, names.LabelValue(run.Name), &pods)
	if err != nil || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return logsAwaited(&pod) && pod.DeletionTimestamp == nil }) {
		return false, logsPause
	}
	return true, 0
}
