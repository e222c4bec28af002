package pod

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// newTrail returns nil unless there is a patch to follow values through.
func newTrail(layers []effective.PodLayer) *interpolate.Tracker {
	if slices.ContainsFunc(layers, func(layer effective.PodLayer) bool { return layer.PodSettings != nil && layer.Patch != nil }) {
		return interpolate.NewTracker()
	}
	return nil
}

// applyLayers lays the pod blocks over a pod that has only the stage's container.
func applyLayers(
	pod *corev1.Pod, layers []effective.PodLayer, written *v1alpha1.Container, beside companions, trail *interpolate.Tracker,
) error {
	own := pod.Spec.Containers[0]
	pod.Spec.Containers[0] = corev1.Container{Name: own.Name}
	for len(layers) > 0 && layers[0].IsDefaults { // The defaults come first.
		if err := beside.add(&pod.Spec, layers[0], trail); err != nil {
			return err
		}
		if err := applyDefaults(pod, layers[0], trail); err != nil {
			return err
		}
		layers = layers[1:]
	}
	defaults := pod.Spec.Containers[0].Resources
	if err := overlayMain(&pod.Spec, own, written.Script != "" || len(written.Command) > 0); err != nil {
		return err
	}
	for _, layer := range layers {
		if layer.PodSettings == nil {
			continue
		}
		if err := beside.add(&pod.Spec, layer, trail); err != nil {
			return err
		}
		if err := applyLayer(pod, layer, field.NewPath("pod"), trail); err != nil {
			return err
		}
	}
	giveWay(&pod.Spec.Containers[0].Resources, defaults)
	return nil
}

// applyDefaults lays a block of defaults over the weaker ones. The main container has only what those gave it.
func applyDefaults(pod *corev1.Pod, layer effective.PodLayer, trail *interpolate.Tracker) error {
	if layer.PodSettings == nil {
		return nil
	}
	weaker := pod.Spec.Containers[0]
	pod.Spec.Containers[0] = corev1.Container{Name: weaker.Name}
	if err := applyLayer(pod, layer, field.NewPath("defaults", "pod"), trail); err != nil {
		return err
	}
	stronger := pod.Spec.Containers[0]
	pod.Spec.Containers[0] = weaker
	if err := overlayMain(&pod.Spec, stronger, len(stronger.Command) > 0); err != nil {
		return err
	}
	giveWay(&pod.Spec.Containers[0].Resources, weaker.Resources)
	return nil
}

// overlayMain lays a container over the main container. A command displaces the arguments below it too,
// as it does an image's.
func overlayMain(spec *corev1.PodSpec, over corev1.Container, hasCommand bool) error {
	main := &spec.Containers[0]
	if reflect.DeepEqual(*main, corev1.Container{Name: main.Name}) { // Most pods need no merge, which is slow.
		*main = over
		return nil
	}
	if hasCommand {
		main.Command, main.Args = nil, nil
	}
	return podpatch.OverlayMainContainer(spec, over)
}

// giveWay moves a default limit or request that contradicts the stage's own request or limit.
func giveWay(resources *corev1.ResourceRequirements, defaults corev1.ResourceRequirements) {
	for name, request := range resources.Requests {
		limit, limited := resources.Limits[name]
		if !limited || request.Cmp(limit) <= 0 {
			continue
		}
		switch defaultLimit, defaultRequest := limit.Equal(defaults.Limits[name]), request.Equal(defaults.Requests[name]); {
		case defaultLimit && !defaultRequest:
			resources.Limits[name] = request
		case defaultRequest && !defaultLimit:
			resources.Requests[name] = limit
		}
	}
}

func applyLayer(pod *corev1.Pod, layer effective.PodLayer, path *field.Path, trail *interpolate.Tracker) error {
	block, err := renderBlock(layer.PodSettings, path, layer.Vars)
	if err != nil {
		return err
	}
	spec := &pod.Spec
	maps.Copy(pod.Labels, block.Labels)
	maps.Copy(pod.Annotations, block.Annotations)
	if spec.NodeSelector == nil {
		spec.NodeSelector = block.NodeSelector
	}
	maps.Copy(spec.NodeSelector, block.NodeSelector)
	spec.ServiceAccountName = cmp.Or(block.ServiceAccountName, spec.ServiceAccountName)
	spec.PriorityClassName = cmp.Or(block.PriorityClassName, spec.PriorityClassName)
	spec.Affinity = cmp.Or(block.Affinity, spec.Affinity)
	spec.SecurityContext = cmp.Or(block.SecurityContext, spec.SecurityContext)
	if len(block.Tolerations) > 0 {
		spec.Tolerations = block.Tolerations
	}
	if len(block.ImagePullSecrets) > 0 {
		spec.ImagePullSecrets = block.ImagePullSecrets
	}
	if block.Patch == nil {
		return nil
	}
	patch, err := podpatch.Render(*block.Patch, path.Child("patch"), layer.Vars, trail)
	if err != nil {
		return err
	}
	if err := patch.Apply(spec); err != nil {
		return fmt.Errorf("%s: %w", path.Child("patch"), err)
	}
	return nil
}

// renderBlock renders all of a block but its patch and its containers.
func renderBlock(block *v1alpha1.PodSettings, path *field.Path, vars expr.Vars) (*v1alpha1.PodSettings, error) {
	rendered := block.DeepCopy()
	var first error
	interpolate.WalkPod(rendered, path, func(at *field.Path, text string, _ interpolate.Usage) string {
		result, err := vars.Render(text)
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", at, err)
		}
		return result
	})
	if first != nil {
		return nil, first
	}
	// The API server would refuse these without naming the key.
	return rendered, cmp.Or(labelValues(rendered.Labels, path.Child("labels")), labelValues(rendered.NodeSelector, path.Child("nodeSelector")))
}

func labelValues(labels map[string]string, path *field.Path) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := names.CheckLabelValue(labels[key]); err != nil {
			return fmt.Errorf("%s: %w", path.Child(key), err)
		}
	}
	return nil
}
