package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// deletionPatience is how long `delete` waits for the runs to go, and deletionPoll how often it looks.
	deletionPatience = 15 * time.Second
	deletionPoll     = 50 * time.Millisecond
)

// withHistory turns the order to delete runs into one that deletes their records and archived logs too.
// History goes first, since a run that is deleted would otherwise be recorded.
func (c *cluster) withHistory(o order, dryRun bool) order {
	o.done = "deleted, with its history"
	o.give = func(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
		if !dryRun {
			if err := c.gateway.EraseRecord(ctx, run); err != nil && !gatewayclient.IsHistoryDisabled(err) {
				return false, fmt.Errorf("deleting the history of run %s: %w", run.Name, err)
			}
		}
		_, err := actions.Delete(ctx, writer, run)
		if apierrors.IsConflict(err) { // The run is only in history, and a later one has its name.
			return true, nil
		}
		return true, err
	}
	return o
}

// anywhere returns the runs that are named or chosen, whether they are in the cluster or only in history.
func (c *cluster) anywhere(ctx context.Context, names []string, chosen *selection) ([]v1alpha1.WorkflowRun, error) {
	var found []v1alpha1.WorkflowRun
	for _, name := range names {
		run, err := runtree.FindRunOrRecord(ctx, c.client, c.gateway, c.namespace, name)
		if err != nil {
			return nil, err
		}
		found = append(found, *run)
	}
	if len(names) == 0 {
		var err error
		if found, err = c.chosenAnywhere(ctx, chosen); err != nil {
			return nil, err
		}
	}
	return firstOfEach(found), nil
}

// chosenAnywhere judges a run that is in the cluster as it is there, since its record may be of an earlier round.
func (c *cluster) chosenAnywhere(ctx context.Context, chosen *selection) ([]v1alpha1.WorkflowRun, error) {
	filter, err := chosen.filter(c.namespace)
	if err != nil {
		return nil, err
	}
	live, err := runtree.ListRuns(ctx, c.client, history.Filter{Namespace: c.namespace})
	if err != nil {
		return nil, err
	}
	recorded, _, err := runtree.ListRecordedRuns(ctx, c.gateway, history.Query{Filter: filter})
	if err != nil && !gatewayclient.IsHistoryDisabled(err) {
		return nil, fmt.Errorf("listing the recorded runs: %w", err)
	}
	all := firstOfEach(slices.Concat(live, recorded))
	return slices.DeleteFunc(all, func(run v1alpha1.WorkflowRun) bool { return !filter.Matches(&run) }), nil
}

// firstOfEach leaves out each run that has come before.
func firstOfEach(runs []v1alpha1.WorkflowRun) []v1alpha1.WorkflowRun {
	seen := sets.New[types.UID]()
	return slices.DeleteFunc(runs, func(run v1alpha1.WorkflowRun) bool {
		uid := v1alpha1.OriginalUID(&run)
		again := seen.Has(uid)
		seen.Insert(uid)
		return again
	})
}

// awaitDeletion waits a while until deleted runs are recorded and gone, so that their names can be used again.
func (a *app) awaitDeletion(ctx context.Context, c *cluster, runs []v1alpha1.WorkflowRun) {
	waiting, cancel := context.WithTimeout(ctx, deletionPatience)
	defer cancel()
	for _, run := range runs {
		err := wait.PollUntilContextCancel(waiting, deletionPoll, true, func(ctx context.Context) (bool, error) {
			var current v1alpha1.WorkflowRun
			err := c.client.Get(ctx, client.ObjectKeyFromObject(&run), &current)
			held := current.DeletionTimestamp != nil && slices.Contains(current.Finalizers, v1alpha1.FinalizerRecord)
			return current.UID != run.UID || !held, client.IgnoreNotFound(err)
		})
		if errors.Is(err, context.DeadlineExceeded) {
			a.console.Warn(run.Name + " stays for up to five minutes, until the gateway has recorded it")
		}
		if err != nil {
			return
		}
	}
}
