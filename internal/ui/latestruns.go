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

const (
	// maxParallelHistoryQueries is how many requests to history one page makes at a time.
	maxParallelHistoryQueries = 8
	// extraRecordedRuns is how many more runs are fetched from history than are shown. History is sorted by when runs
	// ended, so the run that was created last may not come first.
	extraRecordedRuns = 5
)

// findLatestRuns returns, for each of the Workflows, up to count of its newest runs from the cluster and from history.
// The warning says why some runs may be missing. The empty namespace stands for all namespaces.
func (s *Server) findLatestRuns(
	ctx context.Context, namespace string, workflows []*v1alpha1.Workflow, count int,
) (rows [][]runRow, warning string) {
	clusterRuns, err := s.watches.Runs(ctx, namespace)
	if err != nil {
		warning = "The runs in the cluster cannot be read, so the latest may be missing: " + err.Error()
	}
	recorded := s.listRecordedRuns(ctx, workflows, count)
	if recorded.err != nil && !gatewayclient.IsHistoryDisabled(recorded.err) {
		warning = "History cannot be read, so runs that have been deleted are missing: " + recorded.err.Error()
	}
	for i, workflow := range workflows {
		runsOfWorkflow := slices.DeleteFunc(slices.Clone(clusterRuns), func(run *v1alpha1.WorkflowRun) bool {
			return run.Namespace != workflow.Namespace || history.WorkflowOf(run) != workflow.Name
		})
		rows = append(rows, mergeNewestRuns(runsOfWorkflow, recorded.runsByWorkflow[i], count))
	}
	return rows, warning
}

// mergeNewestRuns returns rows for the count newest runs. For a run that is in both lists, it uses the cluster's copy.
func mergeNewestRuns(clusterRuns []*v1alpha1.WorkflowRun, recordedRuns []v1alpha1.WorkflowRun, count int) []runRow {
	runs := slices.Clone(clusterRuns)
	for i := range recordedRuns {
		isInCluster := slices.ContainsFunc(clusterRuns, func(run *v1alpha1.WorkflowRun) bool {
			return v1alpha1.OriginalUID(run) == recordedRuns[i].UID
		})
		if !isInCluster {
			runs = append(runs, &recordedRuns[i])
		}
	}
	slices.SortFunc(runs, runtree.NewestFirst)

	var rows []runRow
	for _, run := range runs[:min(len(runs), count)] {
		if slices.Contains(clusterRuns, run) {
			rows = append(rows, newRunRow(run))
		} else {
			rows = append(rows, newRecordedRunRow(run))
		}
	}
	return rows
}

// recordedRunLists has the latest recorded runs of several Workflows. If err is set, some lists are missing.
type recordedRunLists struct {
	runsByWorkflow [][]v1alpha1.WorkflowRun
	err            error
}

// listRecordedRuns caches its result even if that has an error, so that a gateway which is down does not slow down
// every refresh of the page.
func (s *Server) listRecordedRuns(ctx context.Context, workflows []*v1alpha1.Workflow, count int) recordedRunLists {
	keyParts := []string{fmt.Sprint(count)}
	for _, workflow := range workflows {
		keyParts = append(keyParts, string(workflow.UID))
	}
	lists, _ := getOrBuild(s, "latest "+names.Hash(keyParts...), slowRefresh, func() (recordedRunLists, error) {
		queryCtx, cancel := context.WithTimeout(ctx, slowRefresh)
		defer cancel()
		queries, queryCtx := errgroup.WithContext(queryCtx)
		queries.SetLimit(maxParallelHistoryQueries)
		runs := make([][]v1alpha1.WorkflowRun, len(workflows))
		for i, workflow := range workflows {
			query := history.Query{
				Filter: history.Filter{Namespace: workflow.Namespace, Workflow: workflow.Name},
				Limit:  count + extraRecordedRuns,
			}
			queries.Go(func() (err error) {
				runs[i], _, err = runtree.ListRecordedRuns(queryCtx, s.Gateway, query)
				return err
			})
		}
		err := queries.Wait()
		// The result for a request that the browser has cancelled is not cached.
		return recordedRunLists{runsByWorkflow: runs, err: err}, ctx.Err()
	})
	return lists
}
