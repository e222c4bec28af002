package compile

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// useParamAdvice tells the author of a template how to get a value that only its caller can read.
const useParamAdvice = "declare a param in the template, and give it the value in with"

// hintFor returns the advice for an unknown name in one of a plan's expressions, if the name is not misspelt but is
// valid only somewhere else. Otherwise it returns "". See expr.Shape.WithHint.
func (p *Program) hintFor(plan *Plan, path expr.Path) string {
	workflow := p.plans[v1alpha1.TemplateRef{Workflow: plan.key.Workflow}]
	root, name := path[0], path[len(path)-1]
	isLoopVariable := root == "item" && len(path) == 1 || root == "index"
	isStageName := root == "stages" && len(path) == 2
	switch {
	case isLoopVariable && plan.isTemplate():
		return "a template does not see its user's loop: " + useParamAdvice
	case isLoopVariable:
		return "only the work of a stage with forEach or matrix has it"
	case readsRunOutcome(path) && plan.isTemplate():
		return "only finally has it: " + useParamAdvice
	case readsRunOutcome(path):
		return "only finally has it: move the stage there, or read the phase of a stage"
	case root == "params" && plan.isTemplate() && workflow.shapes.params[name] != nil:
		return "a template sees only its own params: " + useParamAdvice
	case root == "stages" && len(path) == 3 && name == "items":
		return "only a stage with forEach or matrix has items"
	case isStageName && !plan.IsSingleStage && plan.byName[name] != nil:
		return "only later stages of its own graph, finally and the outputs can read it"
	case isStageName && plan.isTemplate() && workflow.byName[name] != nil:
		return "a template sees only its own stages: " + useParamAdvice
	}
	return ""
}

// hintsFor returns hintFor for one plan.
func (p *Program) hintsFor(plan *Plan) func(expr.Path) string {
	return func(path expr.Path) string { return p.hintFor(plan, path) }
}

// readsRunOutcome reports whether a path is one of the fields of `run` that only `finally` can read.
func readsRunOutcome(read expr.Path) bool {
	return len(read) > 1 && read[0] == "run" && slices.Contains([]string{"phase", "duration", "failures"}, read[1])
}

// checkRunOutcomeReads checks the callers of each single-stage template that reads how the run ended. Such a template
// gets that information only when it is inlined in a stage of `finally`.
func (c *checker) checkRunOutcomeReads(program *Program) {
	results := map[*Plan]bool{}
	var needsOutcome func(*Plan) bool
	needsOutcome = func(plan *Plan) bool {
		if _, isKnown := results[plan]; !isKnown && plan != nil && plan.IsSingleStage {
			results[plan] = false // This ends the search in a recursive template.
			stage := plan.Stages[0]
			results[plan] = slices.ContainsFunc(stage.Reads, readsRunOutcome) || needsOutcome(stage.callee)
		}
		return results[plan]
	}
	const outcomeFields = "run.phase, run.duration or run.failures"
	for _, plan := range program.planOrder {
		for _, node := range plan.Stages {
			if plan.IsSingleStage || !needsOutcome(node.callee) {
				continue
			}
			path := node.path.Child("uses")
			if !node.IsFinally {
				c.invalidf(path, "the template reads %s, which only finally has: move the stage there", outcomeFields)
			} else if needsOutcome(node.nested) {
				c.invalidf(path, "the template runs nested here, so it cannot read %s: %s",
					outcomeFields, useParamAdvice)
			}
		}
	}
}
