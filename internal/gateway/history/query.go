package history

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
)

// The sizes of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// Filter chooses outermost runs, live or recorded. The zero value takes all, of every namespace.
type Filter struct {
	Namespace string
	Labels    labels.Selector
	Workflow  string
	// Phases may have Waiting, for the runs that wait for a person.
	Phases []v1alpha1.Phase
	// FinishedBefore, if set, takes only the runs that have been at rest since then.
	FinishedBefore time.Time
	// Search has words, each of which must be in the name, the Workflow's name, a label, the reason or the message.
	Search string
}

// Matches reports whether a run of the filter's namespace is chosen.
func (f Filter) Matches(run *v1alpha1.WorkflowRun) bool {
	finished, state := run.Status.FinishedAt, StateOf(run)
	return (f.Workflow == "" || WorkflowOf(run) == f.Workflow) &&
		(f.Labels == nil || f.Labels.Matches(labels.Set(run.Labels))) &&
		(f.Phases == nil || slices.Contains(f.Phases, state.Phase) || IsWaitingForUser(state) && slices.Contains(f.Phases, v1alpha1.PhaseWaiting)) &&
		(f.FinishedBefore.IsZero() || run.IsFinished() && (finished == nil || !finished.After(f.FinishedBefore))) &&
		(f.Search == "" || MatchesSearch(f.Search, run.Name, WorkflowOf(run), labels.Set(run.Labels).String(), state.Reason, state.Message))
}

// MatchesSearch reports whether each word of a search is in one of some texts, whatever its case.
func MatchesSearch(search string, texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(all, word) })
}

// StateOf returns a run's state, which is Pending before its first status and before a rerun.
func StateOf(run *v1alpha1.WorkflowRun) v1alpha1.State {
	if phase := run.Status.Phase; phase == "" || phase.Ended() && !run.IsFinished() {
		return v1alpha1.State{Phase: v1alpha1.PhasePending}
	}
	return run.Status.State
}

// IsWaitingForUser reports whether a run waits for a person. It says so in its reason, since only a stage has the phase Waiting.
func IsWaitingForUser(state v1alpha1.State) bool {
	return !state.Phase.Ended() && (state.Reason == v1alpha1.ReasonApproval || state.Reason == v1alpha1.ReasonSuspended)
}

// WorkflowOf names a run's Workflow. It is empty for an inline one.
func WorkflowOf(run *v1alpha1.WorkflowRun) string {
	if run.Spec.WorkflowRef == nil {
		return ""
	}
	return run.Spec.WorkflowRef.Name
}

// Summary returns as much of a run as a list shows, and a Filter reads.
func Summary(run *v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	status := &run.Status
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: run.Namespace, Name: run.Name, UID: run.UID, ResourceVersion: run.ResourceVersion, CreationTimestamp: run.CreationTimestamp, Labels: run.Labels,
		},
		Spec: v1alpha1.WorkflowRunSpec{WorkflowRef: run.Spec.WorkflowRef, ScheduledAt: run.Spec.ScheduledAt, Rerun: run.Spec.Rerun},
		Status: v1alpha1.WorkflowRunStatus{
			State: status.State, StartedAt: status.StartedAt, FinishedAt: status.FinishedAt, Progress: status.Progress,
			Round: v1alpha1.RoundStatus{Number: status.Round.Number, BeganAt: status.Round.BeganAt},
		},
	}
}

// FinishedAt returns when a run ended, or when it was deleted if it had not ended.
func FinishedAt(run *v1alpha1.WorkflowRun) time.Time {
	switch {
	case run.Status.FinishedAt != nil:
		return run.Status.FinishedAt.Time
	case run.DeletionTimestamp != nil:
		return run.DeletionTimestamp.Time
	}
	return run.CreationTimestamp.Time
}

// Query asks for a page of summaries, those that ended last coming first. The answer is a list with a
// `continue` if there may be more. It may be short, or empty, and still have one.
type Query struct {
	Filter
	Limit    int
	Continue string
}

// Values returns the query of a URL. The namespace goes in its path.
func (q Query) Values() url.Values {
	values := url.Values{"workflow": {q.Workflow}, "search": {q.Search}, "continue": {q.Continue}}
	for _, phase := range q.Phases {
		values.Add("phase", string(phase))
	}
	if q.Labels != nil {
		values.Set("labelSelector", q.Labels.String())
	}
	if !q.FinishedBefore.IsZero() {
		values.Set("finishedBefore", q.FinishedBefore.UTC().Format(time.RFC3339))
	}
	if q.Limit > 0 {
		values.Set("limit", strconv.Itoa(q.Limit))
	}
	return values
}

// ParseQuery reads what Values has written.
func ParseQuery(namespace string, values url.Values) (q Query, err error) {
	q = Query{Filter: Filter{Namespace: namespace, Workflow: values.Get("workflow"), Search: values.Get("search")}, Limit: DefaultLimit, Continue: values.Get("continue")}
	for _, phase := range values["phase"] {
		q.Phases = append(q.Phases, v1alpha1.Phase(phase))
	}
	if q.Labels, err = labels.Parse(values.Get("labelSelector")); err != nil {
		return q, fmt.Errorf("labelSelector: %w", err)
	}
	if text := values.Get("finishedBefore"); text != "" {
		if q.FinishedBefore, err = time.Parse(time.RFC3339, text); err != nil {
			return q, fmt.Errorf("finishedBefore: %.40q is not a time such as 2027-01-31T18:30:00Z", text)
		}
	}
	if text := values.Get("limit"); text != "" {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 1 || q.Limit > MaxLimit {
			return q, fmt.Errorf("limit: %.40q is not a number from 1 to %d", text, MaxLimit)
		}
	}
	return q, nil
}
