package database

import (
	"cmp"
	"context"
	"database/sql"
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

// maxRowsExamined limits the cost of one page when the filter has no index, as with a search, and matches few runs.
const maxRowsExamined = 2000

// finalPhases are the phases that a recorded run can have.
var finalPhases = []v1alpha1.Phase{
	v1alpha1.PhaseSucceeded, v1alpha1.PhaseFailed, v1alpha1.PhaseError, v1alpha1.PhaseCancelled,
}

// Runs are listed in descending order of a sort key, which is stored in the column `place`. A key has 12 digits for the
// second in which the run ended, 17 digits for the microsecond in which its round began, and then its UID. The digits
// have a fixed width, so every collation sorts them the same way. A page's continue token is the last key examined.

// maxSortKey sorts after the key of every run.
const maxSortKey = "999999999999"

var sortKeyPattern = regexp.MustCompile(`^[0-9]{12}[-0-9a-f]*$`)

func sortKeyOf(run *v1alpha1.WorkflowRun) string {
	beganAt := run.CreationTimestamp.Time
	if roundBeganAt := run.Status.Round.BeganAt; roundBeganAt != nil {
		beganAt = roundBeganAt.Time
	}
	return fmt.Sprintf("%s%017d%s", sortKeyAt(history.FinishedAt(run)), max(0, beganAt.UnixMicro()), run.UID)
}

// sortKeyAt returns a key that sorts before the key of every run that ended in or after the given second.
func sortKeyAt(at time.Time) string { return fmt.Sprintf("%012d", max(0, at.Unix())) }

// Scope says which records a list may show. A name is not enough for that, because several namespaces may have had it.
type Scope struct {
	// UIDs is used for the list of one namespace. It has the namespace UIDs under which its records are stored.
	UIDs []string
	// IsVisible is used for the list of all namespaces. It reports whether the records stored under a namespace's name
	// and UID are shown.
	IsVisible func(namespace, uid string) (bool, error)
}

// List returns a page of summaries, the most recently finished first.
func (d *Database) List(ctx context.Context, query history.Query, scope Scope) (*v1alpha1.WorkflowRunList, error) {
	cursor, err := firstCursor(query)
	if err != nil {
		return nil, err
	}
	page := &v1alpha1.WorkflowRunList{Items: []v1alpha1.WorkflowRun{}}
	if query.Workflow != "" && validation.IsDNS1123Subdomain(query.Workflow) != nil {
		return page, nil // No Workflow can have that name.
	}

	// The database filters by namespace, Workflow and phase, and the rest of the filter is applied here. The first
	// batch has one row more than the page, which shows whether there is a next page. If the filter rejects rows,
	// the batches grow.
	batchSize := query.Limit + 1
	for examined := 0; examined < maxRowsExamined; {
		rows, err := d.listSummaries(ctx, query.Filter, scope.UIDs, cursor, batchSize)
		if err != nil {
			return nil, err
		}
		for i := range rows {
			row := &rows[i]
			isSelected, err := row.isSelected(query.Filter, scope)
			if err != nil {
				return nil, err
			}
			if isSelected && len(page.Items) == query.Limit {
				page.Continue = cursor
				return page, nil
			}
			if isSelected {
				page.Items = append(page.Items, row.run)
			}
			cursor = sortKeyOf(&row.run)
		}
		if len(rows) < batchSize {
			return page, nil
		}
		examined += batchSize
		batchSize = min(4*batchSize, maxRowsExamined-examined)
	}
	page.Continue = cursor
	return page, nil
}

// firstCursor returns the sort key below which a query's page starts.
func firstCursor(query history.Query) (string, error) {
	if query.Continue != "" && !sortKeyPattern.MatchString(query.Continue) {
		return "", protocol.Errorf(http.StatusBadRequest,
			"continue: %.80q is not what a page has ended with", query.Continue)
	}
	cursor := cmp.Or(query.Continue, maxSortKey)
	if !query.FinishedBefore.IsZero() {
		cursor = min(cursor, sortKeyAt(query.FinishedBefore.Add(time.Second)))
	}
	return cursor, nil
}

// summaryRow is the summary of a run, and the UID of its namespace.
type summaryRow struct {
	run          v1alpha1.WorkflowRun
	namespaceUID string
}

func (r *summaryRow) isSelected(filter history.Filter, scope Scope) (bool, error) {
	if !filter.Matches(&r.run) {
		return false, nil
	}
	if filter.Namespace != "" {
		return true, nil // The query has selected only scope.UIDs.
	}
	return scope.IsVisible(r.run.Namespace, r.namespaceUID)
}

// listSummaries returns up to limit summaries whose sort keys are below cursor.
func (d *Database) listSummaries(
	ctx context.Context, filter history.Filter, namespaceUIDs []string, cursor string, limit int,
) ([]summaryRow, error) {
	statement, arguments := buildListQuery(filter, namespaceUIDs, cursor, limit)
	if statement == "" {
		return nil, nil
	}
	var summaries []summaryRow
	err := d.forEachRow(ctx, statement, arguments, func(rows *sql.Rows) error {
		var (
			row     summaryRow
			sortKey string
			summary []byte
		)
		if err := rows.Scan(&sortKey, &row.namespaceUID, &summary); err != nil {
			return err
		}
		if err := json.Unmarshal(summary, &row.run); err != nil {
			return fmt.Errorf("the summary at %s is damaged: %w", sortKey, err)
		}
		summaries = append(summaries, row)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing records: %w", err)
	}
	return summaries, nil
}

// buildListQuery returns the SQL for listSummaries. The statement is empty if no recorded run can match the filter.
//
// A condition such as "phase IN (...)" would make the database read and sort every matching row. So the statement
// reads one short range of an index for each phase and namespace UID, and merges those with UNION ALL.
func buildListQuery(
	filter history.Filter, namespaceUIDs []string, cursor string, limit int,
) (statement string, arguments []any) {
	arguments = []any{cursor}
	where := "place < $1"
	conditions := []string{where}
	if filter.Namespace != "" {
		where += " AND namespace = $2"
		arguments = append(arguments, filter.Namespace)
		if filter.Workflow != "" {
			where += " AND workflow = $3"
			arguments = append(arguments, filter.Workflow)
		}
		conditions = nil
		for _, uid := range namespaceUIDs {
			arguments = append(arguments, uid)
			conditions = append(conditions, fmt.Sprintf("%s AND namespace_uid = $%d", where, len(arguments)))
		}
	}

	const rangeQuery = `SELECT * FROM (SELECT place, namespace_uid, summary FROM windlass_runs
		WHERE phase = '%s' AND %s ORDER BY place DESC LIMIT %d) AS range_%d`
	var ranges []string
	for _, phase := range finalPhases {
		if filter.Phases != nil && !slices.Contains(filter.Phases, phase) {
			continue
		}
		for _, condition := range conditions {
			ranges = append(ranges, fmt.Sprintf(rangeQuery, phase, condition, limit, len(ranges)))
		}
	}
	if ranges == nil {
		return "", nil
	}
	return fmt.Sprintf(`%s ORDER BY place DESC LIMIT %d`, strings.Join(ranges, " UNION ALL "), limit), arguments
}
