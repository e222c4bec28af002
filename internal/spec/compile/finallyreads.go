package compile

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// A `finally` stage that reads a main stage's output works in every run that succeeds. It then fails in the first run
// that does not, which is when its notification or its clean-up is needed. This file finds such reads.

// maxFinallyWarnings keeps the warnings within what the API server passes on.
const maxFinallyWarnings = 10

// placedExpression is an expression, and the field that it is in.
type placedExpression struct {
	*expr.Expr
	path *field.Path
}

// FindUnguardedFinallyReads returns a warning for each value that a `finally` stage of the outermost workflow, or of
// one of its templates, reads without a guard although a failure can leave it absent. path is where the workflow is in
// its object.
func (p *Program) FindUnguardedFinallyReads(path *field.Path) []string {
	var warnings []string
	for _, plan := range p.planOrder {
		if plan.key.Workflow != "" {
			continue
		}
		for _, node := range plan.Stages {
			for _, e := range node.finallyExpressions {
				for _, value := range node.findUnguardedReads(e) {
					warnings = append(warnings, describeUnguardedRead(p.rebasePath(e.path, path), value))
				}
			}
		}
	}
	warnings = slices.Compact(warnings)
	return warnings[:min(len(warnings), maxFinallyWarnings)]
}

func describeUnguardedRead(path *field.Path, value expr.Path) string {
	parent, name := value[:len(value)-1], value[len(value)-1]
	return fmt.Sprintf("%s: %s can be absent after a failure, and this stage then fails too: "+
		"write %s.?%s.orValue(...), or test for it with has()", path, value, parent, name)
}

// findUnguardedReads returns the values that one of a `finally` stage's expressions relies on, and that may be absent.
func (n *Node) findUnguardedReads(e placedExpression) []expr.Path {
	for i, output := range n.Outputs {
		outputPath := n.path.Child("outputs").Index(i).String()
		if (output.Default != nil || output.Optional) && strings.HasPrefix(e.path.String(), outputPath) {
			return nil
		}
	}
	var when *expr.Expr
	if n.When != nil {
		when, _ = expr.ParseCondition(string(*n.When)) // The stage has compiled, so its condition parses.
	}
	var unguarded []expr.Path
	for _, reference := range e.References {
		value := n.plan.findValueThatMayBeAbsent(reference.Path)
		if value == nil || testsFor(e.Expr, value) || len(findPhaseTests(e.Expr, value)) > 0 {
			continue
		}
		if when == nil || !testsFor(when, value) && !slices.ContainsFunc(findPhaseTests(when, value), requiresSuccess) {
			unguarded = append(unguarded, value)
		}
	}
	return unguarded
}

// findValueThatMayBeAbsent returns the start of a path that names a value which a failure can leave absent, or nil.
func (p *Plan) findValueThatMayBeAbsent(read expr.Path) expr.Path {
	if len(read) < 3 || read[0] != "stages" {
		return nil
	}
	stage := p.byName[read[1]]
	if stage == nil || stage.IsFinally || stage.usesUnknown() {
		return nil
	}
	// A stage that has started has its times. If it is a loop, it also has its items and its lists of outputs.
	mayNotStart := len(stage.Dependencies) > 0
	switch read[2] {
	case "exitCode", "completedBy", "ip":
		return read[:3]
	case "startedAt", "finishedAt", "items":
		if mayNotStart {
			return read[:3]
		}
	case "outputs":
		hasDefault := func(output v1alpha1.Output) bool { return output.Name == read[3] && output.Default != nil }
		mayLackOutputs := mayNotStart || !stage.HasLoop
		if len(read) > 3 && mayLackOutputs && !slices.ContainsFunc(stage.DeclaredOutputs(), hasDefault) {
			return read[:4]
		}
	}
	return nil
}

// testsFor reports whether an expression looks at whether a value exists, or at the run's failures.
func testsFor(e *expr.Expr, value expr.Path) bool {
	return slices.ContainsFunc(e.References, func(reference expr.Reference) bool {
		read := reference.Path
		if len(read) < len(value) && read.Overlaps(value...) {
			return true // This may be a test such as `'digest' in stages.build.outputs`.
		}
		return read.Overlaps(value...) && reference.AllowsAbsence(len(value)) || read.Overlaps("run", "failures")
	})
}

// findPhaseTests returns an expression's comparisons of the run's phase, and of that of the stage which gives a value.
func findPhaseTests(e *expr.Expr, value expr.Path) []expr.Comparison {
	return slices.DeleteFunc(slices.Clone(e.Comparisons), func(comparison expr.Comparison) bool {
		return !slices.Equal(comparison.Path, expr.Path{"run", "phase"}) &&
			!slices.Equal(comparison.Path, expr.Path{"stages", value[1], "phase"})
	})
}

// requiresSuccess reports whether a comparison is `== 'Succeeded'`. `!= 'Failed'` is not enough, since an error or a
// cancellation leaves values absent too.
func requiresSuccess(comparison expr.Comparison) bool {
	return !comparison.Negated && slices.Equal(comparison.Literals, []ref.Val{types.String(v1alpha1.PhaseSucceeded)})
}
