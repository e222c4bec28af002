package ui

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runtree"
)

// maxHistoryQueries is how many questions one page asks of history at once.
const maxHistoryQueries = 8

// latestRuns returns up to count of the newest runs of each Workflow, whether they are in the cluster or only in
// history. The warning says why some may be missing. The namespace is empty for all.
func (s *Server) latestRuns(
	ctx context.Context, namespace string, workflows []*v1alpha1.Workflow, count int,
) (rows [][]runRow, warning string) {
	live, err := s.live.Runs(ctx, namespace)
	if err != nil {
		warning = "The runs in the cluster cannot be read, so the latest may be missing: " + err.Error()
	}
	recorded := s.recordedRuns(ctx, workflows, count)
	if recorded.err != nil && !gatewayclient.IsHistoryDisabled(recorded.err) {
		warning = "History cannot be read, so runs that have been deleted are missing: " + recorded.err.Error()
	}
	for i, workflow := range workflows {
		own := slices.DeleteFunc(slices.Clone(live), func(run *v1alpha1.WorkflowRun) bool {
			return run.Namespace != workflow.Namespace || history.WorkflowOf(run) != workflow.Name
		})
		rows = append(rows, newestRows(own, recorded.runs[i], count))
	}
	return rows, warning
}

// newestRows merges the runs of the cluster with the recorded ones. The cluster knows better of a run that is in both.
func newestRows(live []*v1alpha1.WorkflowRun, recorded []v1alpha1.WorkflowRun, count int) (rows []runRow) {
	runs := slices.Clone(live)
	for i := range recorded {
		isLive := slices.ContainsFunc(live, func(run *v1alpha1.WorkflowRun) bool {
			return v1alpha1.OriginalUID(run) == recorded[i].UID
		})
		if !isLive {
			runs = append(runs, &recorded[i])
		}
	}
	slices.SortFunc(runs, runtree.NewestFirst)
	for _, run := range runs[:min(len(runs), count)] {
		if slices.Contains(live, run) {
			rows = append(rows, rowOf(run))
		} else {
			rows = append(rows, recordedRowOf(run))
		}
	}
	return rows
}

// recordedLists has the latest recorded runs of each of several Workflows, as far as they could be read.
type recordedLists struct {
	runs [][]v1alpha1.WorkflowRun
	err  error
}

// recordedRuns remembers a failure too, so that a gateway that is down does not hold up every refresh of a page.
func (s *Server) recordedRuns(ctx context.Context, workflows []*v1alpha1.Workflow, count int) recordedLists {
	asked := []string{fmt.Sprint(count)}
	for _, workflow := range workflows {
		asked = append(asked, string(workflow.UID))
	}
	lists, _ := remember(s, "latest "+names.Hash(asked...), calm, func() (recordedLists, error) {
		limited, cancel := context.WithTimeout(ctx, calm)
		defer cancel()
		queries, limited := errgroup.WithContext(limited)
		queries.SetLimit(maxHistoryQueries)
		runs := make([][]v1alpha1.WorkflowRun, len(workflows))
		for i, workflow := range workflows {
			filter := history.Filter{Namespace: workflow.Namespace, Workflow: workflow.Name}
			// History is in the order of the runs' ends, so the newest run may not come first.
			query := history.Query{Filter: filter, Limit: count + recentRuns}
			queries.Go(func() (err error) {
				runs[i], _, err = runtree.ListRecordedRuns(limited, s.Gateway, query)
				return err
			})
		}
		err := queries.Wait()
		return recordedLists{runs, err}, ctx.Err() // the answer to a request that was given up is not remembered
	})
	return lists
}
