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

// A container gets $OUTPUTS only if its stage moves files. Without the variable, `> $OUTPUTS/x` would silently write
// to /x, so checkContainer refuses such a script with the help of this file.

// readsOutputsVariable reports whether a string of a container relies on $OUTPUTS being set.
func readsOutputsVariable(text string, usage interpolate.Usage) bool {
	if !strings.Contains(text, podenv.Outputs) {
		return false
	}
	return usage.Language == interpolate.Shell && shellRequiresVariable(text, podenv.Outputs) ||
		usage.Expanded && findExpandedVariable(text, map[string]bool{podenv.Outputs: true}) != ""
}

// maySetOutputsVariable reports whether the author may have set OUTPUTS, in the container or in the pod's patch.
func maySetOutputsVariable(container *v1alpha1.Container, pod *v1alpha1.PodSettings) bool {
	isOutputs := func(variable corev1.EnvVar) bool { return variable.Name == podenv.Outputs }
	maySet := func(candidate corev1.Container) bool {
		return len(candidate.EnvFrom) > 0 || slices.ContainsFunc(candidate.Env, isOutputs)
	}
	return maySet(corev1.Container{Env: container.Env, EnvFrom: container.EnvFrom}) ||
		slices.ContainsFunc(podpatch.ContainersIn(pod), maySet)
}

func (c *checker) reportNoOutputsFolder(work *v1alpha1.Work, path *field.Path) {
	problem := "$OUTPUTS is set only for a stage that has an output from a file or stdout: declare one under outputs"
	switch {
	case !c.canUseFiles:
		problem = "$OUTPUTS is not set in an init container or a sidecar: share a volume with the stage's container"
	case work.Daemon:
		problem = "$OUTPUTS is not set for a daemon, which can have no outputs: use another folder"
	}
	c.invalidf(path, "%s, or write ${OUTPUTS:?} in a shell if the variable comes from elsewhere", problem)
}

// shellRequiresVariable reports whether a script reads a variable, and neither sets it nor handles its absence.
func shellRequiresVariable(script, variable string) bool {
	template, _ := expr.ParseTemplate(script) // The check of the script itself reports any error.
	file, err := syntax.NewParser().Parse(strings.NewReader(template.ReplaceExprs(strconv.Itoa)), "")
	if err != nil {
		return false
	}
	// Each plain read is also a mention. Any further mention may set the variable or handle its absence, as an
	// assignment, `read`, `for` or `${X:-default}` does.
	mentions, plainReads := 0, 0
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Lit:
			if node.Value == variable {
				mentions++
			}
		case *syntax.ParamExp:
			if node.Param != nil && node.Param.Value == variable && node.Exp == nil {
				plainReads++
			}
		}
	}
	return plainReads > 0 && plainReads == mentions
}
