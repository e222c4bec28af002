package ui

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/spec/cron"
)

// upcomingSlotCount is how many of a cron trigger's next slots are shown.
const upcomingSlotCount = 3

// workflowListView is one page of Workflows.
type workflowListView struct {
	URL             pageURL
	IsAllNamespaces bool
	Rows            []workflowRow
	Pager           pager
}

// workflowRow is the summary of a Workflow.
type workflowRow struct {
	Namespace string
	Name      string
	// StageCount is zero for a library, which has only templates.
	StageCount int
	// NotReadyMessage says why the Workflow cannot be run.
	NotReadyMessage string
	Triggers        []triggerRow
	LastRun         *runRow
}

type triggerRow struct {
	Name string
	// Source is the schedules of a cron trigger, or the path of a webhook trigger.
	Source      string
	Message     string
	IsSuspended bool
	LastTime    timeView
	NextTimes   []timeView
}

func (s *Server) buildWorkflowsPage(r *http.Request, pageFrame *frame) (workflowListView, error) {
	pageFrame.Title = "Workflows"
	pageFrame.Section = sectionWorkflows
	here, namespace := pageURLOf(r), namespaceOfList(r)
	workflows, err := s.watches.Workflows(r.Context(), namespace)
	if err != nil {
		return workflowListView{}, err
	}
	workflows = slices.DeleteFunc(workflows, func(workflow *v1alpha1.Workflow) bool {
		return !history.MatchesSearch(here.Get("search"), workflow.Name, workflow.Namespace)
	})
	slices.SortFunc(workflows, func(a, b *v1alpha1.Workflow) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})

	view := workflowListView{URL: here, IsAllNamespaces: namespace == "", Pager: newPager(here, len(workflows))}
	workflows = rowsOnPage(view.Pager, workflows)
	latestRuns, warning := s.findLatestRuns(r.Context(), namespace, workflows, 1)
	pageFrame.Warning = warning
	for i, workflow := range workflows {
		row := newWorkflowRow(workflow)
		if len(latestRuns[i]) > 0 {
			row.LastRun = &latestRuns[i][0]
		}
		view.Rows = append(view.Rows, row)
	}
	return view, nil
}

func newWorkflowRow(workflow *v1alpha1.Workflow) workflowRow {
	row := workflowRow{
		Namespace:  workflow.Namespace,
		Name:       workflow.Name,
		StageCount: len(workflow.Spec.Stages) + len(workflow.Spec.Finally),
	}
	ready := meta.FindStatusCondition(workflow.Status.Conditions, v1alpha1.ConditionReady)
	if ready != nil && ready.Status == metav1.ConditionFalse {
		row.NotReadyMessage = ready.Message
	}
	for i := range workflow.Spec.Triggers {
		row.Triggers = append(row.Triggers, newTriggerRow(workflow, &workflow.Spec.Triggers[i]))
	}
	return row
}

func newTriggerRow(workflow *v1alpha1.Workflow, spec *v1alpha1.Trigger) triggerRow {
	status := trigger.Input{Workflow: workflow, Trigger: spec}.StoredStatus()
	row := triggerRow{
		Name:        spec.Name,
		Message:     status.Message,
		IsSuspended: spec.Suspend,
		LastTime:    newTimeView(status.LastTime),
	}
	if spec.Cron == nil {
		row.Source = "POST /v1/hooks/" + workflow.Namespace + "/" + workflow.Name + "/" + spec.Name
		return row
	}
	row.Source = strings.Join(spec.Cron.Schedules, ", ") + " (" + cmp.Or(spec.Cron.TimeZone, "UTC") + ")"
	row.NextTimes = upcomingSlots(spec.Cron, status.NextTime)
	return row
}

// upcomingSlots returns a cron trigger's next few slots, starting with the one in its status.
func upcomingSlots(spec *v1alpha1.Cron, next *metav1.Time) []timeView {
	schedule, err := cron.Parse(spec.Schedules, spec.TimeZone)
	if err != nil {
		return nil
	}
	var slots []timeView
	for !next.IsZero() && len(slots) < upcomingSlotCount {
		slots = append(slots, newTimeView(next))
		next = &metav1.Time{Time: schedule.Next(next.Time)}
	}
	return slots
}
