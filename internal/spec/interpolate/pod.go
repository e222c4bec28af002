package interpolate

import (
	"iter"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// WalkPod visits the strings of a pod block, its patch and containers aside. Nothing expands or runs any of them.
func WalkPod(pod *v1alpha1.PodSettings, path *field.Path, visit Visitor) {
	w := walker{visit: visit}
	for member, value := range reflect.ValueOf(pod).Elem().Fields() {
		if member.Type != reflect.TypeFor[*v1alpha1.Value]() && member.Type != reflect.TypeFor[[]v1alpha1.AuxiliaryContainer]() {
			w.walkMember(member, value, path)
		}
	}
}

// Containers yields each container of a pod, cut down to its name and what its processes are given.
func Containers(spec *corev1.PodSpec, path *field.Path) iter.Seq2[*field.Path, *v1alpha1.Container] {
	return func(yield func(*field.Path, *v1alpha1.Container) bool) {
		each := func(containers []corev1.Container, path *field.Path) bool {
			for i, c := range containers {
				if !yield(path.Index(i), &v1alpha1.Container{
					Name: c.Name, Command: c.Command, Args: c.Args, Env: c.Env, Lifecycle: c.Lifecycle,
					LivenessProbe: c.LivenessProbe, ReadinessProbe: c.ReadinessProbe, StartupProbe: c.StartupProbe,
				}) {
					return false
				}
			}
			return true
		}
		_ = each(spec.InitContainers, path.Child("initContainers")) && each(spec.Containers, path.Child("containers"))
	}
}
