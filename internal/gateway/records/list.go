package records

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/problem"
	"windlass.dev/windlass/internal/history"
)

// maxExamined bounds what a page costs when its filter has no index, and takes few runs.
const maxExamined = 2000

var (
	endings = []v1alpha1.Phase{v1alpha1.PhaseSucceeded, v1alpha1.PhaseFailed, v1alpha1.PhaseError, v1alpha1.PhaseCancelled}
	isPlace = regexp.MustCompile(`^[0-9]{12}[-0-9a-f]*$`).MatchString
)

// placeOf begins with digits of a fixed width, which every collation sorts alike.
func placeOf(run *v1alpha1.WorkflowRun) string {
	began := run.CreationTimestamp.Time
	if at := run.Status.Round.BeganAt; at != nil {
		began = at.Time
	}
	return fmt.Sprintf("%s%017d%s", placeAt(history.Finished(run)), max(0, began.UnixMicro()), run.UID)
}

// placeAt comes before the place of each run that ended in or after a second.
func placeAt(at time.Time) string { return fmt.Sprintf("%012d", max(0, at.Unix())) }

// List returns a page of summaries.
func (d *Database) List(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error) {
	page, below := &v1alpha1.WorkflowRunList{Items: []v1alpha1.WorkflowRun{}}, strings.Repeat("9", 12)
	switch {
	case query.Continue != "" && !isPlace(query.Continue):
		return nil, problem.New(http.StatusBadRequest, "continue: %.80q is not what a page has ended with", query.Continue)
	case query.Workflow != "" && validation.IsDNS1123Subdomain(query.Workflow) != nil:
		return page, nil
	case query.Continue != "":
		below = query.Continue
	}
	if !query.FinishedBefore.IsZero() {
		below = min(below, placeAt(query.FinishedBefore.Add(time.Second)))
	}
	// One row more than the page tells whether there is another. A filter that turns rows down gets larger batches.
	for examined, batch := 0, query.Limit+1; examined < maxExamined; examined, batch = examined+batch, min(4*batch, maxExamined-examined-batch) {
		runs, err := d.summaries(ctx, query.Filter, below, batch)
		if err != nil {
			return nil, err
		}
		for i := range runs {
			if query.Takes(&runs[i]) {
				if len(page.Items) == query.Limit {
					page.Continue = below
					return page, nil
				}
				page.Items = append(page.Items, runs[i])
			}
			below = placeOf(&runs[i])
		}
		if len(runs) < batch {
			return page, nil
		}
	}
	page.Continue = below
	return page, nil
}

// selection merges a range of an index for each phase, so that any choice of phases costs the same. It is
// empty if no recorded run can have one of the filter's phases.
func selection(filter history.Filter, below string, count int) (statement string, arguments []any) {
	where, arguments := "place < $1", []any{below}
	if filter.Namespace != "" {
		where, arguments = where+" AND namespace = $2", append(arguments, filter.Namespace)
		if filter.Workflow != "" {
			where, arguments = where+" AND workflow = $3", append(arguments, filter.Workflow)
		}
	}
	var ranges []string
	for _, phase := range endings {
		if filter.Phases == nil || slices.Contains(filter.Phases, phase) {
			ranges = append(ranges, fmt.Sprintf(`SELECT * FROM (SELECT place, summary FROM windlass_runs WHERE phase = '%s' AND %s ORDER BY place DESC LIMIT %d) AS %[1]s`, phase, where, count))
		}
	}
	if ranges == nil {
		return "", nil
	}
	return fmt.Sprintf(`%s ORDER BY place DESC LIMIT %d`, strings.Join(ranges, " UNION ALL "), count), arguments
}

func (d *Database) summaries(ctx context.Context, filter history.Filter, below string, count int) (runs []v1alpha1.WorkflowRun, err error) {
	statement, arguments := selection(filter, below, count)
	if statement == "" {
		return nil, nil
	}
	rows, err := d.sql.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			place   string
			summary []byte
			run     v1alpha1.WorkflowRun
		)
		if err := rows.Scan(&place, &summary); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(summary, &run); err != nil {
			return nil, fmt.Errorf("the summary at %s is damaged: %w", place, err)
		}
		runs = append(runs, run)
	}
	return runs, rows.Err()
}
