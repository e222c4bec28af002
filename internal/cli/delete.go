package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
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
	// deletionTimeout is how long `delete` waits for all its runs to disappear.
	deletionTimeout      = 15 * time.Second
	deletionPollInterval = 50 * time.Millisecond
)

const deleteDescription = `Delete runs, with their pods and their artifacts.

An artifact whose output has "retain" is kept. A deleted run also stays in history, with its
archived logs, unless you add --history.`

var deleteControl = runControl{
	verb:        "delete",
	summary:     "Delete runs, with their pods and artifacts",
	description: deleteDescription,
	doneText:    "deleted",
	apply:       actions.Delete,
}

// deleteOptions holds the flags of `windlass delete`.
type deleteOptions struct {
	*controlOptions
	history bool
}

func (a *app) deleteCommand() *cobra.Command {
	command, commonOptions := a.newControlCommand(deleteControl)
	o := &deleteOptions{controlOptions: commonOptions}
	command.Flags().BoolVar(&o.history, "history", false,
		"Also delete the runs' history and archived logs, and include runs that are only in history")
	command.RunE = a.withCluster(o.run)
	return command
}

func (o *deleteOptions) run(ctx context.Context, c *cluster, names []string) error {
	control := deleteControl
	findRuns := o.findRuns
	if o.history {
		control.doneText = "deleted, with its history"
		control.apply = o.deleteWithHistory(c)
		findRuns = o.findRunsAndRecords
	}
	runs, err := findRuns(ctx, c, names)
	if err != nil {
		return err
	}
	err = o.applyToEach(ctx, c, control, runs)
	if !o.dryRun && ctx.Err() == nil {
		o.waitForDeletion(ctx, c, runs)
	}
	return err
}

// deleteWithHistory erases a run's history first. In the other order, deleting the run would record it again.
func (o *deleteOptions) deleteWithHistory(c *cluster) applyControlFunc {
	return func(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
		if !o.dryRun {
			if err := c.gateway.EraseRecord(ctx, run); err != nil && !gatewayclient.IsHistoryDisabled(err) {
				return false, fmt.Errorf("deleting the history of run %s: %w", run.Name, err)
			}
		}
		_, err := actions.Delete(ctx, writer, run)
		if apierrors.IsConflict(err) {
			// The run is only in history, and a newer run has its name.
			return true, nil
		}
		return true, err
	}
}

// findRunsAndRecords is findRuns for runs that may be only in history.
func (o *deleteOptions) findRunsAndRecords(
	ctx context.Context, c *cluster, names []string,
) ([]v1alpha1.WorkflowRun, error) {
	if len(names) == 0 {
		return o.listSelectedRunsAndRecords(ctx, c)
	}
	var runs []v1alpha1.WorkflowRun
	for _, name := range names {
		run, err := runtree.FindRunOrRecord(ctx, c.client, c.gateway, c.namespace, name)
		if err != nil {
			return nil, err
		}
		runs = append(runs, *run)
	}
	return removeDuplicateRuns(runs), nil
}

// listSelectedRunsAndRecords applies the flags to the cluster's version of a run if there is one, because its record
// may describe an earlier round.
func (o *deleteOptions) listSelectedRunsAndRecords(ctx context.Context, c *cluster) ([]v1alpha1.WorkflowRun, error) {
	filter, err := o.selection.toFilter(c.namespace)
	if err != nil {
		return nil, err
	}
	clusterRuns, err := runtree.ListRuns(ctx, c.client, history.Filter{Namespace: c.namespace})
	if err != nil {
		return nil, err
	}
	recordedRuns, _, err := runtree.ListRecordedRuns(ctx, c.gateway, history.Query{Filter: filter})
	if err != nil && !gatewayclient.IsHistoryDisabled(err) {
		return nil, fmt.Errorf("listing the recorded runs: %w", err)
	}
	runs := removeDuplicateRuns(slices.Concat(clusterRuns, recordedRuns))
	return slices.DeleteFunc(runs, func(run v1alpha1.WorkflowRun) bool { return !filter.Matches(&run) }), nil
}

// removeDuplicateRuns keeps the first version of each run. A restored run and the record of its original are one run.
func removeDuplicateRuns(runs []v1alpha1.WorkflowRun) []v1alpha1.WorkflowRun {
	var uniqueRuns []v1alpha1.WorkflowRun
	seenUIDs := sets.New[types.UID]()
	for i := range runs {
		if uid := v1alpha1.OriginalUID(&runs[i]); !seenUIDs.Has(uid) {
			seenUIDs.Insert(uid)
			uniqueRuns = append(uniqueRuns, runs[i])
		}
	}
	return uniqueRuns
}

// waitForDeletion waits briefly until the deleted runs are recorded and gone, so that their names can be used again.
func (a *app) waitForDeletion(ctx context.Context, c *cluster, runs []v1alpha1.WorkflowRun) {
	ctx, cancel := context.WithTimeout(ctx, deletionTimeout)
	defer cancel()
	for _, run := range runs {
		err := wait.PollUntilContextCancel(ctx, deletionPollInterval, true, func(ctx context.Context) (bool, error) {
			var current v1alpha1.WorkflowRun
			err := c.client.Get(ctx, client.ObjectKeyFromObject(&run), &current)
			awaitsRecording := current.UID == run.UID && current.DeletionTimestamp != nil &&
				slices.Contains(current.Finalizers, v1alpha1.FinalizerRecord)
			return !awaitsRecording, client.IgnoreNotFound(err)
		})
		if errors.Is(err, context.DeadlineExceeded) {
			a.stderr.Warn(run.Name + " stays for up to five minutes, until the gateway has recorded it")
		}
		if err != nil {
			return
		}
	}
}
