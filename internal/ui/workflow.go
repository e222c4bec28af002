package ui

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// latestRunCount is how many runs a Workflow's page lists.
	latestRunCount = 5
	// workflowProgramTTL is how long a compiled Workflow is cached. An edit of the Workflow itself shows at once, but
	// an edit of another Workflow whose templates it uses shows only after this time.
	workflowProgramTTL = 20 * time.Second
)

// workflowView is the page of one Workflow.
type workflowView struct {
	workflowRow
	URL pageURL
	// GraphTabs choose between the Workflow's own graph and those of its templates.
	GraphTabs  []tab
	Graph      graphView
	Form       startForm
	LatestRuns []runRow
	// SelectedStage is the name of the selected stage, if there is one, and SelectedDefinition is its YAML.
	SelectedStage      string
	SelectedDefinition string
}

func (s *Server) buildWorkflowPage(r *http.Request, pageFrame *frame) (workflowView, error) {
	ctx, here := r.Context(), pageURLOf(r)
	pageFrame.Title = r.PathValue("name")
	pageFrame.Section = sectionWorkflows
	workflow, err := runtree.FindWorkflow(ctx, s.Client, r.PathValue("namespace"), r.PathValue("name"))
	if err != nil {
		return workflowView{}, err
	}
	latestRuns, warning := s.findLatestRuns(ctx, workflow.Namespace, []*v1alpha1.Workflow{workflow}, latestRunCount)
	pageFrame.Warning = warning
	graphTabs, templateName := newGraphTabs(workflow, here)
	view := workflowView{
		workflowRow: newWorkflowRow(workflow),
		URL:         here,
		GraphTabs:   graphTabs,
		Form:        newStartForm(workflow),
		LatestRuns:  latestRuns[0],
	}

	program, err := s.compileWorkflow(ctx, workflow)
	if err != nil {
		view.Graph.Error = err.Error()
		return view, nil //nolint:nilerr // The rest of the page is useful without the graph.
	}
	plan := program.Plan(v1alpha1.TemplateRef{Template: templateName})
	if plan == nil {
		return workflowView{}, runtree.UserErrorf("Workflow %s has no template %.80q", workflow.Name, templateName)
	}
	view.Graph = s.drawPlan(plan, here)
	if stage := plan.Stage(here.Get("stage")); stage != nil {
		view.SelectedStage = stage.Name
		view.SelectedDefinition = formatYAML(&stage.StageDefinition)
	}
	return view, nil
}

// newGraphTabs returns a tab for each of a Workflow's graphs, and the name of the template that is selected. The empty
// name stands for the Workflow's own stages.
func newGraphTabs(workflow *v1alpha1.Workflow, here pageURL) (tabs []tab, selectedName string) {
	spec := &workflow.Spec
	var templateNames []string
	isLibrary := len(spec.Stages) == 0 && len(spec.Finally) == 0 && len(spec.Templates) > 0
	if !isLibrary {
		templateNames = append(templateNames, "")
	}
	for i := range spec.Templates {
		templateNames = append(templateNames, spec.Templates[i].Name)
	}

	selectedName = cmp.Or(here.Get("template"), templateNames[0])
	for _, name := range templateNames {
		tabs = append(tabs, tab{
			Label:     cmp.Or(name, "Stages"),
			Link:      here.With("template", name, "stage", "").String(),
			Count:     noCount,
			IsCurrent: name == selectedName,
		})
	}
	return tabs, selectedName
}

func (s *Server) compileWorkflow(ctx context.Context, workflow *v1alpha1.Workflow) (*compile.Program, error) {
	key := fmt.Sprint("workflow ", workflow.UID, "-", workflow.Generation)
	return getOrBuild(s, key, workflowProgramTTL, func() (*compile.Program, error) {
		specPath := field.NewPath("spec")
		finder := definitions.NewFinder(s.Client, workflow.Namespace)
		usedDefinitions, _, err := compile.GatherDefinitions(ctx, &workflow.Spec, specPath, finder)
		if err != nil {
			return nil, err
		}
		program, errs := compile.NewCache().Workflow(usedDefinitions, specPath)
		if len(errs) > 0 {
			return nil, errs.ToAggregate()
		}
		return program, nil
	})
}
