package compile

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkAuxiliaryContainers checks the init containers and the sidecars of a `pod` block.
func (c *checker) checkAuxiliaryContainers(pod *v1alpha1.PodSettings, path *field.Path, scope *expr.Shape) {
	seen := nameSet{}
	check := func(container v1alpha1.Container, containerPath *field.Path) {
		c.checkPodPartName(seen, container.Name, containerPath.Child("name"))
		if container.Name == v1alpha1.MainContainer {
			c.invalidf(containerPath.Child("name"), "that is the name of the stage's container: choose another")
		}
		container.Name = "" // The name has been checked, and may not hold expressions.
		c.checkContainer(&v1alpha1.Work{Container: &container}, &container, containerPath, scope)
	}
	for i, initContainer := range pod.InitContainers {
		containerPath := path.Child("initContainers").Index(i)
		check(initContainer.Container, containerPath)
		c.refuseFields(containerPath,
			"an init container runs to its end, and cannot have this: remove it, or move the container to sidecars",
			optionalFields{
				{"livenessProbe", initContainer.LivenessProbe != nil},
				{"readinessProbe", initContainer.ReadinessProbe != nil},
				{"startupProbe", initContainer.StartupProbe != nil},
				{"lifecycle", initContainer.Lifecycle != nil},
			})
	}
	for i, sidecar := range pod.Sidecars {
		check(sidecar.Container, path.Child("sidecars").Index(i))
	}
}

// checkPodPartName checks the name that a user gives to a container or a volume of a pod.
func (c *checker) checkPodPartName(seen nameSet, name string, path *field.Path) {
	c.checkDNSLabel(name, path)
	c.checkUnique(seen, name, path)
	if strings.HasPrefix(name, podpatch.ReservedPrefix) {
		c.invalidf(path, "names that start with %s are reserved for Windlass: choose another", podpatch.ReservedPrefix)
	}
}
