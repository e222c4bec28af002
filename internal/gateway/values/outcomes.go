package values

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
)

// RecordedOutcomes returns how a restored run and its parts ended, or the reason why history does not say.
// While ready is false, and after an outage, the waiter is reconciled when there is news.
func (k *AsyncStore) RecordedOutcomes(
	waiter client.Object, run *v1alpha1.WorkflowRun,
) (outcomes *history.Outcomes, ready bool, err error) {
	namespace, uid := run.Namespace, string(v1alpha1.OriginalUID(run))
	key := "outcomes " + string(run.UID)
	fetch := func(ctx context.Context, gateway *gatewayclient.Client) (got answer) {
		record, err := gateway.OpenRecord(ctx, namespace, uid)
		if gatewayclient.IsHistoryDisabled(err) {
			return answer{err: errors.New("history is off")}
		}
		if err != nil {
			return answer{err: err}
		}
		defer record.Close()
		got.outcomes, got.err = history.ReadOutcomes(record)
		return got
	}
	r := k.get(key, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(waiter)}, maxRecordPause, fetch)
	if !r.done {
		return nil, r.outage != nil, r.outage
	}
	// A record that is missing or out of date may be there the next time that the run itself asks.
	if waiter.GetUID() == run.UID {
		k.fetcher.Forget(key)
	}
	return r.outcomes, true, r.err
}
