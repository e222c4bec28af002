package compile

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

const passThroughWithAdvice = "declare a param in the template, and give it the value in with"

// hintsFor gives the fix for a name that is not misspelt, but means something only in another place.
func (p *Program) hintsFor(plan *Plan) func(expr.Path) string {
	return func(path expr.Path) string {
		inTemplate, whole := plan.key.Template != "", p.plans[v1alpha1.TemplateRef{Workflow: plan.key.Workflow}]
		switch root, name := path[0], path[len(path)-1]; {
		case root == "item" && len(path) == 1, root == "index":
			if inTemplate {
				return "a template does not see its user's loop: " + passThroughWithAdvice
			}
			return "only the work of a stage with forEach or matrix has it"
		case readsRunOutcome(path):
			if inTemplate {
				return "only finally has it: " + passThroughWithAdvice
			}
			return "only finally has it: move the stage there, or read the phase of a stage"
		case root == "params" && inTemplate && whole.shapes.params[name] != nil:
			return "a template sees only its own params: " + passThroughWithAdvice
		case root != "stages":
		case len(path) == 3 && name == "items":
			return "only a stage with forEach or matrix has items"
		case len(path) != 2:
		case !plan.IsSingleStage && plan.byName[name] != nil:
			return "only later stages of its own graph, finally and the outputs can read it"
		case inTemplate && whole.byName[name] != nil:
			return "a template sees only its own stages: " + passThroughWithAdvice
		}
		return ""
	}
}

func readsRunOutcome(read expr.Path) bool {
	return len(read) > 1 && read[0] == "run" && slices.Contains([]string{"phase", "duration", "failures"}, read[1])
}

// checkRunOutcomeReads refuses each use of a template that reads how the run ended, where it would not be told.
func (c *checker) checkRunOutcomeReads(program *Program) {
	known := map[*Plan]bool{}
	var reads func(*Plan) bool
	reads = func(plan *Plan) bool {
		if _, found := known[plan]; !found && plan != nil && plan.IsSingleStage {
			known[plan] = false // for a recursion
			known[plan] = slices.ContainsFunc(plan.Stages[0].Reads, readsRunOutcome) || reads(plan.Stages[0].callee)
		}
		return known[plan]
	}
	for _, plan := range program.planOrder {
		for _, node := range plan.Stages {
			switch at := node.path.Child("uses"); {
			case plan.IsSingleStage || !reads(node.callee):
			case !node.IsFinally:
				c.invalidf(at, "the template reads run.phase, run.duration or run.failures, which only finally has: move the stage there")
			case reads(node.nested):
				c.invalidf(at, "the template runs nested here, so it cannot read run.phase, run.duration or run.failures: %s", passThroughWithAdvice)
			}
		}
	}
}
