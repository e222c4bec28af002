package compile

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkAuxiliaryContainers checks a pod block's init containers and sidecars.
func (c *checker) checkAuxiliaryContainers(pod *v1alpha1.PodSettings, path *field.Path, scope *expr.Shape) {
	seen := nameSet{}
	check := func(container v1alpha1.Container, at *field.Path) {
		if c.checkPodPartName(seen, container.Name, at.Child("name")); container.Name == v1alpha1.MainContainer {
			c.invalidf(at.Child("name"), "that is the name of the stage's container: choose another")
		}
		container.Name = ""
		c.checkContainer(&v1alpha1.Work{Container: &container}, &container, at, scope)
	}
	for i, init := range pod.InitContainers {
		at := path.Child("initContainers").Index(i)
		check(init.Container, at)
		for _, misplaced := range namesOfSet(optionalField{"livenessProbe", init.LivenessProbe != nil}, optionalField{"readinessProbe", init.ReadinessProbe != nil},
			optionalField{"startupProbe", init.StartupProbe != nil}, optionalField{"lifecycle", init.Lifecycle != nil}) {
			c.invalidf(at.Child(misplaced), "an init container runs to its end, and cannot have this: remove it, or move the container to sidecars")
		}
	}
	for i, sidecar := range pod.Sidecars {
		check(sidecar.Container, path.Child("sidecars").Index(i))
	}
}

// checkPodPartName checks the name that a user gives to a part of a pod.
func (c *checker) checkPodPartName(seen nameSet, name string, path *field.Path) {
	c.checkDNSLabel(name, path)
	c.checkUnique(seen, name, path)
	if strings.HasPrefix(name, podpatch.ReservedPrefix) {
		c.invalidf(path, "names that start with %s are reserved for Windlass: choose another", podpatch.ReservedPrefix)
	}
}
