package admission

import (
	"encoding/json"
	"maps"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

// restores reports whether a request creates again an object whose work had started.
func restores(request Request) bool {
	_, started := v1alpha1.StartedAs(metadataOf(request.Object))
	return request.Old == nil && started
}

// reviewRestored only checks that a spec can be read. The object never runs, so it does not matter that its
// Workflow may have changed, that it has fields which only the manager sets, or which rights the restorer has.
func reviewRestored[Spec any](request Request) (Result, error) {
	return review(request, rules[Spec]{
		defaults: func(*Spec) {},
		create:   func(*Spec, *field.Path) field.ErrorList { return nil },
	})
}

// amendMetadata returns the changes which keep a restored object from running, and from being lost.
func amendMetadata(request Request) (patch []jsonpatch.Operation) {
	object := metadataOf(request.Object)
	annotations := map[string]string{}
	maps.Copy(annotations, object.Annotations)
	uid, marked := v1alpha1.StartedAs(object)
	if request.Old != nil {
		keepMarks(metadataOf(request.Old), annotations)
	} else if marked && uid == "" { // The manager's own requests do not come here, so this part has existed before.
		maps.Copy(annotations, backup.RestoredChildAnnotations(object))
	}
	if !maps.Equal(annotations, object.Annotations) {
		patch = append(patch, jsonpatch.NewOperation("add", "/metadata/annotations", annotations))
	}
	// The garbage collector would delete a trigger's run whose owner has the UID from before the backup.
	// The Workflow adopts a run that has no owner.
	owner, queued := metav1.GetControllerOf(object), object.Annotations[v1alpha1.AnnotationQueued] != ""
	if request.Old == nil && (marked || queued) && owner != nil && owner.Kind == v1alpha1.KindWorkflow {
		patch = append(patch, jsonpatch.NewOperation("remove", "/metadata/ownerReferences", nil))
	}
	return patch
}

// keepMarks puts the marks of a stored object into its new annotations. `kubectl replace` would drop them, and a
// restored object, whose spec has not been checked, would run without them.
func keepMarks(stored *metav1.PartialObjectMetadata, annotations map[string]string) {
	if _, marked := v1alpha1.StartedAs(stored); !marked {
		return
	}
	for _, key := range backup.StartAnnotationKeys {
		if value, found := stored.Annotations[key]; found {
			annotations[key] = value
		}
	}
}

// PatchRestoredPod returns the changes that keep a step's pod from running when anyone but the manager creates it,
// as a backup tool does. The manager then deletes it.
func PatchRestoredPod(pod *corev1.Pod) []jsonpatch.Operation {
	if pod.Annotations[v1alpha1.AnnotationAttempt] == "" {
		return nil
	}
	labels := map[string]string{v1alpha1.LabelRestored: "true"}
	for _, key := range []string{v1alpha1.LabelComponent, v1alpha1.LabelInstance} {
		if value, found := pod.Labels[key]; found {
			labels[key] = value
		}
	}
	// Without its other metadata, the pod belongs to no Stage and holds no lock.
	return []jsonpatch.Operation{
		jsonpatch.NewOperation("add", "/metadata/labels", labels),
		jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{}),
		jsonpatch.NewOperation("add", "/metadata/finalizers", []string{}),
		jsonpatch.NewOperation("add", "/metadata/ownerReferences", []metav1.OwnerReference{}),
		jsonpatch.NewOperation("add", "/spec/nodeName", ""),
		jsonpatch.NewOperation("add", "/spec/schedulingGates",
			[]corev1.PodSchedulingGate{{Name: v1alpha1.LabelRestored}}),
	}
}

func metadataOf(raw []byte) *metav1.PartialObjectMetadata {
	var object metav1.PartialObjectMetadata
	_ = json.Unmarshal(raw, &object) // Envelope, or the API server, reports what is unreadable.
	return &object
}
