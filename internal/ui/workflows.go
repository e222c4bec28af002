package ui

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	recentRuns = 5
	nextTimes  = 3
)

type workflowList struct {
	At         address
	Everywhere bool
	Rows       []workflowRow
	Pager      pager
}

type workflowRow struct {
	Namespace, Name string
	Stages          int
	// Problem says why it cannot be run.
	Problem  string
	Triggers []triggerRow
	Last     *runRow
}

type triggerRow struct {
	Name string
	// Source is its schedules, or the path of its webhook.
	Source, Message string
	Suspended       bool
	Last            moment
	Next            []moment
}

func summarize(workflow *v1alpha1.Workflow) workflowRow {
	row := workflowRow{Namespace: workflow.Namespace, Name: workflow.Name, Stages: len(workflow.Spec.Stages) + len(workflow.Spec.Finally)}
	if ready := meta.FindStatusCondition(workflow.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionFalse {
		row.Problem = ready.Message
	}
	for i := range workflow.Spec.Triggers {
		spec := &workflow.Spec.Triggers[i]
		stored := trigger.Input{Workflow: workflow, Trigger: spec}.StoredStatus()
		each := triggerRow{
			Name: spec.Name, Source: "POST /v1/hooks/" + workflow.Namespace + "/" + workflow.Name + "/" + spec.Name,
			Message: stored.Message, Suspended: spec.Suspend, Last: momentOf(stored.LastTime),
		}
		if cron := spec.Cron; cron != nil {
			each.Source, each.Next = strings.Join(cron.Schedules, ", ")+" ("+cmp.Or(cron.TimeZone, "UTC")+")", upcoming(cron, stored.NextTime)
		}
		row.Triggers = append(row.Triggers, each)
	}
	return row
}

func upcoming(declared *v1alpha1.Cron, next *metav1.Time) (times []moment) {
	slots, err := cron.Parse(declared.Schedules, declared.TimeZone)
	for ; err == nil && !next.IsZero() && len(times) < nextTimes; next = new(metav1.NewTime(slots.Next(next.Time))) {
		times = append(times, momentOf(next))
	}
	return times
}

func (s *Server) workflowsPage(r *http.Request, around *frame) (workflowList, error) {
	around.Title, around.Section = "Workflows", sectionWorkflows
	list := workflowList{At: addressOf(r), Everywhere: scope(r) == ""}
	workflows, err := s.live.Workflows(r.Context(), scope(r))
	workflows = slices.DeleteFunc(workflows, func(w *v1alpha1.Workflow) bool {
		return !history.MatchesSearch(list.At.Get("search"), w.Name, w.Namespace)
	})
	slices.SortFunc(workflows, func(a, b *v1alpha1.Workflow) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	list.Pager = paginate(list.At, len(workflows))
	workflows = workflows[list.Pager.First-1 : list.Pager.Last]
	recent, warning := s.latestRuns(r.Context(), scope(r), workflows, 1)
	around.Warning = warning
	for i, workflow := range workflows {
		row := summarize(workflow)
		if len(recent[i]) > 0 {
			row.Last = &recent[i][0]
		}
		list.Rows = append(list.Rows, row)
	}
	return list, err
}

// startForm starts a run of a Workflow.
type startForm struct {
	// Version changes when the fields do, and at no other change of the Workflow.
	Version string
	Fields  []formField
}

func startFormOf(workflow *v1alpha1.Workflow) startForm {
	fields := paramFields(workflow.Spec.Params)
	return startForm{Version: formVersion(workflow.Namespace+"/"+workflow.Name, fields), Fields: fields}
}

type workflowView struct {
	workflowRow
	At address
	// Graphs has the workflow's own, and those of its templates.
	Graphs     []tab
	Graph      graphView
	Form       startForm
	Recent     []runRow
	Stage      string
	Definition string
}

func (s *Server) workflowPage(r *http.Request, around *frame) (workflowView, error) {
	around.Title, around.Section = r.PathValue("name"), sectionWorkflows
	workflow, err := runtree.FindWorkflow(r.Context(), s.Client, around.Namespace, r.PathValue("name"))
	if err != nil {
		return workflowView{}, err
	}
	recent, warning := s.latestRuns(r.Context(), workflow.Namespace, []*v1alpha1.Workflow{workflow}, recentRuns)
	around.Warning = warning
	at := addressOf(r)
	view := workflowView{workflowRow: summarize(workflow), At: at, Form: startFormOf(workflow), Recent: recent[0]}
	graphs := []string{""}
	for _, template := range workflow.Spec.Templates {
		graphs = append(graphs, template.Name)
	}
	if view.Stages == 0 && len(graphs) > 1 { // a library
		graphs = graphs[1:]
	}
	chosen := cmp.Or(at.Get("template"), graphs[0])
	for _, name := range graphs {
		view.Graphs = append(view.Graphs, tab{cmp.Or(name, "Stages"), at.With("template", name, "stage", "").String(), -1, name == chosen})
	}
	program, err := s.compileWorkflow(r, workflow)
	if err != nil {
		view.Graph.Problem = err.Error()
		return view, nil //nolint:nilerr // the rest of the page is still of use
	}
	plan := program.Plan(v1alpha1.TemplateRef{Template: chosen})
	if plan == nil {
		return view, runtree.UserErrorf("Workflow %s has no template %.80q", workflow.Name, chosen)
	}
	view.Graph = s.drawPlan(plan, at)
	if stage := plan.Stage(at.Get("stage")); stage != nil {
		view.Stage, view.Definition = stage.Name, asYAML(&stage.StageDefinition)
	}
	return view, nil
}

func versionOf(workflow *v1alpha1.Workflow) string {
	return fmt.Sprint(workflow.UID, "-", workflow.Generation)
}

// compileWorkflow notices a change of a Workflow that is used only after a pause.
func (s *Server) compileWorkflow(r *http.Request, workflow *v1alpha1.Workflow) (*compile.Program, error) {
	return remember(s, "workflow "+versionOf(workflow), 4*calm, func() (*compile.Program, error) {
		at := field.NewPath("spec")
		definitions, _, err := compile.GatherDefinitions(r.Context(), &workflow.Spec, at, definitions.NewFinder(s.Client, workflow.Namespace))
		if err != nil {
			return nil, err
		}
		program, mistakes := compile.NewCache().Workflow(definitions, at)
		if len(mistakes) > 0 {
			return nil, mistakes.ToAggregate()
		}
		return program, nil
	})
}
