// Package steps defines the `steps` workload, which runs several containers one after another in one pod.
// Package kinds registers it, and package workload/pod builds and observes the pod.
package steps

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// MaxSteps keeps a few hundred bytes for each step's termination message, which carries its outputs.
// The kubelet divides 12 KiB among the messages of all the containers of a pod.
const MaxSteps = 32

// Definition describes the `steps` workload.
var Definition = kind.Definition{
	Executor:        kind.ExecutorPod,
	Check:           check,
	HasFiles:        true,
	UsesParallelism: true,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	if len(work.Steps) == 0 {
		c.Required(path, "give at least one step")
		return
	}
	if len(work.Steps) > MaxSteps {
		c.Invalidf(path, "%d steps is over the limit of %d: split them into stages", len(work.Steps), MaxSteps)
		return
	}
	podScope := scope.WithPod()
	seenNames := map[string]*field.Path{}
	patchContainers := podpatch.ContainersIn(work.Pod)
	for i := range work.Steps {
		step, stepPath := &work.Steps[i], path.Index(i)
		checkName(c, step.Name, patchContainers, stepPath.Child("name"))
		c.CheckUnique(seenNames, step.Name, stepPath.Child("name"))
		c.CheckContainer(work, step, stepPath, podScope)
		if i < len(work.Steps)-1 {
			checkFitsInitContainer(c, step, stepPath)
		}
	}
}

func checkName(c kind.Checker, name string, patchContainers []corev1.Container, path *field.Path) {
	hasName := func(container corev1.Container) bool { return container.Name == name }
	switch {
	case name == "":
		c.Required(path, "give the step a name")
	case validation.IsDNS1123Label(name) != nil:
		c.Invalidf(path, "use up to 63 lower-case letters, digits and dashes, with no dash at either end")
	case strings.HasPrefix(name, podpatch.ReservedPrefix):
		c.Invalidf(path, "names that start with windlass- are reserved for Windlass: choose another")
	case name != v1alpha1.MainContainer && slices.ContainsFunc(patchContainers, hasName):
		c.Invalidf(path, "pod.patch has a container of this name too: rename one, or patch %s, "+
			"which stands for every step", v1alpha1.MainContainer)
	}
}

// checkFitsInitContainer refuses the fields that Kubernetes does not allow on an init container.
// Every step but the last runs as one.
func checkFitsInitContainer(c kind.Checker, step *v1alpha1.Container, path *field.Path) {
	refuseIf := func(isSet bool, name string) {
		if isSet {
			c.Invalidf(path.Child(name),
				"only the last step can have this, since the others are init containers: remove it")
		}
	}
	refuseIf(step.Lifecycle != nil, "lifecycle")
	refuseIf(step.LivenessProbe != nil, "livenessProbe")
	refuseIf(step.ReadinessProbe != nil, "readinessProbe")
	refuseIf(step.StartupProbe != nil, "startupProbe")
}
