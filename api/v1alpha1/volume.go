package v1alpha1

import corev1 "k8s.io/api/core/v1"

// VolumeClaim is a PersistentVolumeClaim that is made for each run, and mounted by its name.
// +kubebuilder:pruning:PreserveUnknownFields
type VolumeClaim struct {
	// Name is a DNS label, unique over `volumes` and `volumeClaims`.
	Name string `json:"name"`
	// Spec is the claim's. Its strings and its size may hold expressions, which read `params` and `run`.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec ClaimSpec `json:"spec"`
	// Retain says when the claim outlives the end of the run, `Never` by default. Deleting the run
	// always deletes it.
	// +optional
	Retain RetainPolicy `json:"retain,omitempty"`
}

// ClaimSpec is the spec of a PersistentVolumeClaim, whose size may be an expression.
type ClaimSpec struct {
	corev1.PersistentVolumeClaimSpec `json:",inline"`
	// Resources gives the size, as `requests.storage`.
	Resources Resources `json:"resources,omitzero"`
}

// RetainPolicy says after which outcomes of its run a claim is kept.
// +kubebuilder:validation:Enum=Never;OnFailure;Always
type RetainPolicy string

// When a claim is kept. Any outcome but success counts as a failure.
const (
	RetainNever     RetainPolicy = "Never"
	RetainOnFailure RetainPolicy = "OnFailure"
	RetainAlways    RetainPolicy = "Always"
)

// Keeps reports whether a claim stays once its run has ended in a phase.
func (r RetainPolicy) Keeps(end Phase) bool {
	return r == RetainAlways || r == RetainOnFailure && end != PhaseSucceeded
}

const (
	// LabelClaim holds the name that a PersistentVolumeClaim has in `volumeClaims`.
	LabelClaim = "windlass.dev/claim"
	// AnnotationRetain holds its `retain`.
	AnnotationRetain = "windlass.dev/retain"
)
