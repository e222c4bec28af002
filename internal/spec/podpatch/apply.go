package podpatch

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// Apply merges a rendered patch into a pod's spec. The main container stays first in the list.
func (p Patch) Apply(spec *corev1.PodSpec) error {
	// The strategicpatch library has two quirks. It drops a map that has `$patch: replace` if there is no map to
	// replace, and it keeps the nulls and directives inside an entry that it adds to a list. So the patch is applied
	// twice: once without those directives, which creates every map and entry, and then as it was written.
	replacesMap := func(key string, value any, inListEntry bool) bool {
		return key == patchDirective && value == actionReplace && !inListEntry
	}
	return merge(spec, copyWithout(p.tree, replacesMap), copyWithout(p.tree, nil))
}

// OverlayMainContainer merges a container onto the spec's main container. The fields that it sets win, and the others
// keep the values that earlier patches gave them.
func OverlayMainContainer(spec *corev1.PodSpec, container corev1.Container) error {
	// A variable, a probe or a hook is replaced whole. Merging two of them field by field could give a variable both
	// value and valueFrom, or give a probe two handlers.
	base := &spec.Containers[0]
	isOverridden := func(variable corev1.EnvVar) bool {
		return slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name })
	}
	base.Env = append(slices.DeleteFunc(base.Env, isOverridden), container.Env...)
	container.Env = nil
	clearIfOverridden(&base.LivenessProbe, container.LivenessProbe)
	clearIfOverridden(&base.ReadinessProbe, container.ReadinessProbe)
	clearIfOverridden(&base.StartupProbe, container.StartupProbe)
	clearIfOverridden(&base.Lifecycle, container.Lifecycle)

	patch, err := toTree(corev1.PodSpec{Containers: []corev1.Container{container}})
	if err != nil {
		return fmt.Errorf("encoding the container: %w", err)
	}
	return merge(spec, patch)
}

func clearIfOverridden[T any](base **T, override *T) {
	if override != nil {
		*base = nil
	}
}

// merge applies the patches to spec in order. The library modifies the patches, so they cannot be used again.
func merge(spec *corev1.PodSpec, patches ...strictjson.Tree) error {
	tree, err := toTree(spec)
	if err != nil {
		return fmt.Errorf("encoding the pod's spec: %w", err)
	}
	for _, patch := range patches {
		tree, err = strategicpatch.StrategicMergeMapPatch(tree, patch, corev1.PodSpec{})
		if err != nil {
			return err
		}
	}
	*spec = corev1.PodSpec{}
	if err := toPodSpec(tree, spec); err != nil {
		return err
	}
	containers := spec.Containers
	main := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == v1alpha1.MainContainer })
	if main < 0 {
		return errors.New(removesMainMessage)
	}
	spec.Containers = slices.Concat(containers[main:main+1], containers[:main], containers[main+1:])
	return nil
}
