package compile

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkOutputsFolderNotUsed checks a string of a container that gets no $OUTPUTS, in which `> $OUTPUTS/x` would write to /x.
func (c *checker) checkOutputsFolderNotUsed(work *v1alpha1.Work, container *v1alpha1.Container, text string, use interpolate.Usage, path *field.Path) {
	if !strings.Contains(text, podenv.Outputs) {
		return
	}
	reads := use.Language == interpolate.Shell && shellRequiresVariable(text, podenv.Outputs) ||
		use.Expanded && findExpandedVariable(text, map[string]bool{podenv.Outputs: true}) != ""
	mayGive := func(other corev1.Container) bool {
		return len(other.EnvFrom) > 0 || slices.ContainsFunc(other.Env, func(variable corev1.EnvVar) bool { return variable.Name == podenv.Outputs })
	}
	if reads && !mayGive(corev1.Container{Env: container.Env, EnvFrom: container.EnvFrom}) && !slices.ContainsFunc(podpatch.ContainersIn(work.Pod), mayGive) {
		c.invalidf(path, "$OUTPUTS is set only for a stage that has an output from a file or stdout: declare one under outputs, "+
			"or write ${OUTPUTS:?} in a shell if the variable comes from elsewhere")
	}
}

// shellRequiresVariable reports whether a script reads a variable that it neither sets nor provides for the absence of.
func shellRequiresVariable(script, variable string) bool {
	template, _ := expr.ParseTemplate(script) // a mistake is reported by the check of the text
	file, err := syntax.NewParser().Parse(strings.NewReader(template.ReplaceExprs(strconv.Itoa)), "")
	if err != nil {
		return false
	}
	// Any other mention of the name may be what sets it: an assignment, `read`, `for` or `${X:-default}`.
	mentions, reads := 0, 0
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Lit:
			if node.Value == variable {
				mentions++
			}
		case *syntax.ParamExp:
			if node.Param != nil && node.Param.Value == variable && node.Exp == nil {
				reads++
			}
		}
	}
	return reads > 0 && reads == mentions
}
