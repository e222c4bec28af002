package compile

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// maxSteps leaves each step a few hundred bytes of the 12 KiB that the kubelet shares out for termination messages.
const maxSteps = 32

// checkSteps checks the `steps` workload, which may be absent.
func (c *checker) checkSteps(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	switch count := len(work.Steps); {
	case work.Steps == nil:
		return
	case count == 0:
		c.required(path, "give at least one step")
	case count > maxSteps:
		c.invalidf(path, "%d steps is over the limit of %d: split them into stages", count, maxSteps)
		return
	}
	seen, patched := nameSet{}, patchedContainers(work.Pod)
	for i := range work.Steps {
		step, at := &work.Steps[i], path.Index(i)
		c.checkStepName(step.Name, patched, at.Child("name"))
		c.checkUnique(seen, step.Name, at.Child("name"))
		c.checkContainerFields(work, step, at, scope)
		if i == len(work.Steps)-1 {
			break
		}
		for _, name := range namesOfSet(optionalField{"lifecycle", step.Lifecycle != nil}, optionalField{"livenessProbe", step.LivenessProbe != nil},
			optionalField{"readinessProbe", step.ReadinessProbe != nil}, optionalField{"startupProbe", step.StartupProbe != nil}) {
			c.invalidf(at.Child(name), "only the last step can have this, since the others are init containers: remove it")
		}
	}
}

func (c *checker) checkStepName(name string, patched []corev1.Container, path *field.Path) {
	switch {
	case name == "":
		c.required(path, "give the step a name")
	case validation.IsDNS1123Label(name) != nil:
		c.invalidf(path, "use up to 63 lower-case letters, digits and dashes, with no dash at either end")
	case strings.HasPrefix(name, "windlass-"):
		c.invalidf(path, "names that start with windlass- are reserved for Windlass: choose another")
	case name != v1alpha1.MainContainer && slices.ContainsFunc(patched, func(other corev1.Container) bool { return other.Name == name }):
		c.invalidf(path, "pod.patch has a container of this name too: rename one, or patch %s, which stands for every step", v1alpha1.MainContainer)
	}
}

func patchedContainers(pod *v1alpha1.PodSettings) []corev1.Container {
	if pod == nil || pod.Patch == nil {
		return nil
	}
	patch, _, _ := podpatch.Read(*pod.Patch, nil) // its mistakes are reported by checkPodPatch
	return slices.Concat(patch.Spec.InitContainers, patch.Spec.Containers)
}
