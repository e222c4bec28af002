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

// newTrackerIfPatched returns a tracker that follows rendered values through `pod.patch`, so that a patch cannot turn
// one into code. If no layer has a patch, it returns nil, which is a tracker that does nothing.
func newTrackerIfPatched(layers []effective.PodLayer) *interpolate.Tracker {
	hasPatch := func(layer effective.PodLayer) bool { return layer.PodSettings != nil && layer.Patch != nil }
	if slices.ContainsFunc(layers, hasPatch) {
		return interpolate.NewTracker()
	}
	return nil
}

// layerApplier applies `pod` blocks to a pod.
type layerApplier struct {
	pod     *corev1.Pod
	tracker *interpolate.Tracker
	// auxiliary holds the rendered init containers and sidecars of the blocks so far, by name.
	auxiliary map[string]v1alpha1.AuxiliaryContainer
}

func newLayerApplier(pod *corev1.Pod, tracker *interpolate.Tracker) layerApplier {
	return layerApplier{pod: pod, tracker: tracker, auxiliary: map[string]v1alpha1.AuxiliaryContainer{}}
}

// applyAll applies the defaults, then the stage's own container, and then the `pod` blocks of the templates and the
// stage. Each overrides those before it. hasCommand is true if the container has a command or a script.
func (a layerApplier) applyAll(layers []effective.PodLayer, container corev1.Container, hasCommand bool) error {
	for _, layer := range layers {
		if layer.PodSettings != nil && layer.IsDefaults {
			if err := a.applyDefaults(layer); err != nil {
				return err
			}
		}
	}
	defaultResources := a.pod.Spec.Containers[0].Resources
	if err := overlayMainContainer(&a.pod.Spec, container, hasCommand); err != nil {
		return err
	}
	for _, layer := range layers {
		if layer.PodSettings != nil && !layer.IsDefaults {
			if err := a.applyLayer(layer, field.NewPath("pod")); err != nil {
				return err
			}
		}
	}
	adjustDefaultResources(&a.pod.Spec.Containers[0].Resources, defaultResources)
	return nil
}

// applyDefaults applies one block of defaults, such as a library's over its caller's. The block is applied to an empty
// main container. The result then overrides the earlier defaults in the same way as the stage's container will.
func (a layerApplier) applyDefaults(layer effective.PodLayer) error {
	spec := &a.pod.Spec
	earlier := spec.Containers[0]
	spec.Containers[0] = corev1.Container{Name: earlier.Name}
	if err := a.applyLayer(layer, field.NewPath("defaults", "pod")); err != nil {
		return err
	}
	later := spec.Containers[0]
	spec.Containers[0] = earlier
	if err := overlayMainContainer(spec, later, len(later.Command) > 0); err != nil {
		return err
	}
	adjustDefaultResources(&spec.Containers[0].Resources, earlier.Resources)
	return nil
}

// overlayMainContainer merges a container into the main container. If it has a command, the earlier arguments are
// dropped along with the earlier command, as an image's would be.
func overlayMainContainer(spec *corev1.PodSpec, overlay corev1.Container, hasCommand bool) error {
	main := &spec.Containers[0]
	// A merge is slow, and most pods have nothing to merge with.
	if reflect.DeepEqual(*main, corev1.Container{Name: main.Name}) {
		*main = overlay
		return nil
	}
	if hasCommand {
		main.Command, main.Args = nil, nil
	}
	return podpatch.OverlayMainContainer(spec, overlay)
}

// adjustDefaultResources changes a default that would leave a request above its limit. For example, a default limit of
// 1Gi is raised to 2Gi for a stage that requests 2Gi. If the stage has set both values, they stay as they are.
func adjustDefaultResources(resources *corev1.ResourceRequirements, defaults corev1.ResourceRequirements) {
	for name, request := range resources.Requests {
		limit, hasLimit := resources.Limits[name]
		if !hasLimit || request.Cmp(limit) <= 0 {
			continue
		}
		isDefaultLimit := limit.Equal(defaults.Limits[name])
		isDefaultRequest := request.Equal(defaults.Requests[name])
		if isDefaultLimit && !isDefaultRequest {
			resources.Limits[name] = request
		} else if isDefaultRequest && !isDefaultLimit {
			resources.Requests[name] = limit
		}
	}
}

// applyLayer applies one `pod` block: its containers, then its other fields, and last its patch.
func (a layerApplier) applyLayer(layer effective.PodLayer, blockPath *field.Path) error {
	if err := a.addAuxiliaryContainers(layer, blockPath); err != nil {
		return err
	}
	settings, err := renderSettings(layer.PodSettings, blockPath, layer.Vars)
	if err != nil {
		return err
	}
	applySettings(a.pod, settings)
	if settings.Patch == nil {
		return nil
	}
	patch, err := podpatch.Render(*settings.Patch, blockPath.Child("patch"), layer.Vars, a.tracker)
	if err != nil {
		return err
	}
	if err := patch.Apply(&a.pod.Spec); err != nil {
		return fmt.Errorf("%s: %w", blockPath.Child("patch"), err)
	}
	return nil
}

// applySettings merges the maps of a rendered block into a pod. Any other field that is set replaces the pod's.
func applySettings(pod *corev1.Pod, settings *v1alpha1.PodSettings) {
	spec := &pod.Spec
	maps.Copy(pod.Labels, settings.Labels)
	maps.Copy(pod.Annotations, settings.Annotations)
	if spec.NodeSelector == nil {
		spec.NodeSelector = settings.NodeSelector
	}
	maps.Copy(spec.NodeSelector, settings.NodeSelector)
	spec.ServiceAccountName = cmp.Or(settings.ServiceAccountName, spec.ServiceAccountName)
	spec.PriorityClassName = cmp.Or(settings.PriorityClassName, spec.PriorityClassName)
	spec.Affinity = cmp.Or(settings.Affinity, spec.Affinity)
	spec.SecurityContext = cmp.Or(settings.SecurityContext, spec.SecurityContext)
	if len(settings.Tolerations) > 0 {
		spec.Tolerations = settings.Tolerations
	}
	if len(settings.ImagePullSecrets) > 0 {
		spec.ImagePullSecrets = settings.ImagePullSecrets
	}
}

// renderSettings returns a copy of a `pod` block with all but its patch and its containers rendered.
func renderSettings(
	settings *v1alpha1.PodSettings, blockPath *field.Path, vars expr.Vars,
) (*v1alpha1.PodSettings, error) {
	rendered := settings.DeepCopy()
	var firstErr error
	interpolate.WalkPod(rendered, blockPath, func(fieldPath *field.Path, text string, _ interpolate.Usage) string {
		result, err := vars.Render(text)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", fieldPath, err)
		}
		return result
	})
	if firstErr != nil {
		return nil, firstErr
	}
	// The API server would refuse a bad value too, but without naming its key.
	labelsErr := checkLabelValues(rendered.Labels, blockPath.Child("labels"))
	selectorErr := checkLabelValues(rendered.NodeSelector, blockPath.Child("nodeSelector"))
	return rendered, cmp.Or(labelsErr, selectorErr)
}

func checkLabelValues(labels map[string]string, labelsPath *field.Path) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := names.CheckLabelValue(labels[key]); err != nil {
			return fmt.Errorf("%s: %w", labelsPath.Child(key), err)
		}
	}
	return nil
}
