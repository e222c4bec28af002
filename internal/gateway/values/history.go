package values

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// ReasonNotRecorded is that of the event on a run which is kept until history has it.
const ReasonNotRecorded = "NotRecorded"

const (
	// quietFor is how long recording may take before it is remarked on.
	quietFor = 3 * time.Second
	// maxRecordPause bounds the pause between two questions about one run. There may be thousands that wait.
	maxRecordPause = 2 * time.Minute
)

// IsRecorded reports whether a finished run can be deleted without a loss to history. If not, the waiter
// is reconciled when there is news.
func (k *AsyncStore) IsRecorded(waiter client.Object, run *v1alpha1.WorkflowRun, recorder events.EventRecorder) bool {
	if !history.IsRecordable(run) {
		return true
	}
	namespace, name, uid := run.Namespace, run.Name, string(run.UID)
	round := protocol.FinishedRound{Number: run.Status.Round.Number, Finished: history.FinishedAt(run)}
	r := k.get(fmt.Sprint("record ", uid, round.Number), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(waiter)}, maxRecordPause,
		func(ctx context.Context, c *gatewayclient.Client) answer {
			err := c.ConfirmRecord(ctx, namespace, name, uid, round)
			if err != nil && !gatewayclient.IsUnavailable(err) { // even a refusal must be asked about again
				err = &gatewayclient.UnavailableError{Cause: err}
			}
			return answer{err: err}
		})
	if r.outage != nil && !r.done && time.Since(r.since) > quietFor {
		recorder.Eventf(run, nil, corev1.EventTypeWarning, ReasonNotRecorded, "Delete", "kept until history has it: %.500v", errors.Unwrap(r.latest))
	}
	return r.done
}
