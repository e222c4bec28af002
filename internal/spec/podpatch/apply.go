package podpatch

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// Apply merges a rendered patch into a spec, whose main container stays the first.
func (p Patch) Apply(spec *corev1.PodSpec) error {
	// The library drops a map with `$patch: replace` where there is none to replace, and keeps the
	// nulls and directives of an entry that it adds to a list. So a first pass makes each of them exist.
	first := copyWithout(p.tree, func(key string, value any, inList bool) bool { return key == directive && value == replace && !inList }, false)
	second := copyWithout(p.tree, func(string, any, bool) bool { return false }, false)
	return merge(spec, first.(strictjson.Tree), second.(strictjson.Tree))
}

// OverlayMainContainer makes a container the main one of a spec, and keeps of the one that was there only what
// the new one says nothing about.
func OverlayMainContainer(spec *corev1.PodSpec, container corev1.Container) error {
	under := &spec.Containers[0]
	// A variable, a probe or a hook is one setting: its fields merged with another's would have two sources.
	under.Env = append(slices.DeleteFunc(under.Env, func(variable corev1.EnvVar) bool {
		return slices.ContainsFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name })
	}), container.Env...)
	container.Env = nil
	clearIfOverridden(&under.LivenessProbe, container.LivenessProbe)
	clearIfOverridden(&under.ReadinessProbe, container.ReadinessProbe)
	clearIfOverridden(&under.StartupProbe, container.StartupProbe)
	clearIfOverridden(&under.Lifecycle, container.Lifecycle)
	patch, err := toTree(corev1.PodSpec{Containers: []corev1.Container{container}})
	if err != nil {
		return err
	}
	return merge(spec, patch)
}

func clearIfOverridden[T any](under **T, over *T) {
	if over != nil {
		*under = nil
	}
}

// merge uses up the patches, which the library writes to.
func merge(spec *corev1.PodSpec, patches ...strictjson.Tree) error {
	tree, err := toTree(spec)
	for _, patch := range patches {
		if err == nil {
			tree, err = strategicpatch.StrategicMergeMapPatch(tree, patch, corev1.PodSpec{})
		}
	}
	if err != nil {
		return err
	}
	*spec = corev1.PodSpec{}
	if err := convert(tree, spec); err != nil {
		return err
	}
	main := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == v1alpha1.MainContainer })
	if main < 0 {
		return errors.New(removesMainMessage)
	}
	spec.Containers = slices.Concat(spec.Containers[main:main+1], spec.Containers[:main], spec.Containers[main+1:])
	return nil
}
