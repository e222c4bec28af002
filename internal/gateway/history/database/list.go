package database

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
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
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
	return fmt.Sprintf("%s%017d%s", placeAt(history.FinishedAt(run)), max(0, began.UnixMicro()), run.UID)
}

// placeAt comes before the place of each run that ended in or after a second.
func placeAt(at time.Time) string { return fmt.Sprintf("%012d", max(0, at.Unix())) }

// Scope says which records a list may show, since several namespaces may have had one name.
type Scope struct {
	// UIDs is for the list of one namespace, and has the UIDs that its records are stored under.
	UIDs []string
	// IsVisible is for the list of all namespaces, and reports whether it has the records of a name and a UID.
	IsVisible func(namespace, uid string) (bool, error)
}

// List returns a page of summaries.
func (d *Database) List(ctx context.Context, query history.Query, scope Scope) (*v1alpha1.WorkflowRunList, error) {
	page, below := &v1alpha1.WorkflowRunList{Items: []v1alpha1.WorkflowRun{}}, strings.Repeat("9", 12)
	switch {
	case query.Continue != "" && !isPlace(query.Continue):
		return nil, protocol.Errorf(http.StatusBadRequest, "continue: %.80q is not what a page has ended with", query.Continue)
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
		runs, err := d.summaries(ctx, query.Filter, scope.UIDs, below, batch)
		if err != nil {
			return nil, err
		}
		for i := range runs {
			run := &runs[i].run
			taken := query.Matches(run)
			if taken && query.Namespace == "" {
				taken, err = scope.IsVisible(run.Namespace, runs[i].namespaceUID)
				if err != nil {
					return nil, err
				}
			}
			if taken {
				if len(page.Items) == query.Limit {
					page.Continue = below
					return page, nil
				}
				page.Items = append(page.Items, *run)
			}
			below = placeOf(run)
		}
		if len(runs) < batch {
			return page, nil
		}
	}
	page.Continue = below
	return page, nil
}

// selection merges a range of an index for each phase and namespace UID, so that any choice of phases costs the same.
// It is empty if no recorded run can have one of the filter's phases.
func selection(filter history.Filter, uids []string, below string, count int) (statement string, arguments []any) {
	where, arguments := "place < $1", []any{below}
	conditions := []string{where}
	if filter.Namespace != "" {
		where, arguments = where+" AND namespace = $2", append(arguments, filter.Namespace)
		if filter.Workflow != "" {
			where, arguments = where+" AND workflow = $3", append(arguments, filter.Workflow)
		}
		conditions = nil
		for _, uid := range uids {
			arguments = append(arguments, uid)
			conditions = append(conditions, fmt.Sprintf("%s AND namespace_uid = $%d", where, len(arguments)))
		}
	}
	const oneRange = `SELECT * FROM (SELECT place, namespace_uid, summary FROM windlass_runs
		WHERE phase = '%s' AND %s ORDER BY place DESC LIMIT %d) AS range_%d`
	var ranges []string
	for _, phase := range endings {
		if filter.Phases != nil && !slices.Contains(filter.Phases, phase) {
			continue
		}
		for _, condition := range conditions {
			ranges = append(ranges, fmt.Sprintf(oneRange, phase, condition, count, len(ranges)))
		}
	}
	if ranges == nil {
		return "", nil
	}
	return fmt.Sprintf(`%s ORDER BY place DESC LIMIT %d`, strings.Join(ranges, " UNION ALL "), count), arguments
}

// listed is the summary of a run, and the UID of its namespace.
type listed struct {
	run          v1alpha1.WorkflowRun
	namespaceUID string
}

func (d *Database) summaries(ctx context.Context, filter history.Filter, uids []string, below string, count int) (runs []listed, err error) {
	statement, arguments := selection(filter, uids, below, count)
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
			found   listed
		)
		if err := rows.Scan(&place, &found.namespaceUID, &summary); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(summary, &found.run); err != nil {
			return nil, fmt.Errorf("the summary at %s is damaged: %w", place, err)
		}
		runs = append(runs, found)
	}
	return runs, rows.Err()
}
