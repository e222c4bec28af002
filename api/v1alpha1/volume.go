package v1alpha1

import corev1 "k8s.io/api/core/v1"

// VolumeClaim describes a PersistentVolumeClaim that is created for each run. Containers mount it by its name.
// +kubebuilder:pruning:PreserveUnknownFields
type VolumeClaim struct {
	// Name is a DNS label. No other entry of `volumes` or `volumeClaims` may have it.
	Name string `json:"name"`
	// Spec is the spec of the claim. Its strings and its size may hold expressions that read `params` and `run`.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec ClaimSpec `json:"spec"`
	// Retain says when the claim is kept after the run has ended. The default is `Never`.
	// Deleting the run always deletes the claim.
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

// The retain policies. For RetainOnFailure, any outcome but success counts as a failure.
const (
	RetainNever     RetainPolicy = "Never"
	RetainOnFailure RetainPolicy = "OnFailure"
	RetainAlways    RetainPolicy = "Always"
)

// Keeps reports whether a claim is kept after its run has ended in the given phase.
func (r RetainPolicy) Keeps(end Phase) bool {
	return r == RetainAlways || (r == RetainOnFailure && end != PhaseSucceeded)
}

const (
	// LabelClaim holds the name that a PersistentVolumeClaim has in `volumeClaims`.
	LabelClaim = "windlass.dev/claim"
	// AnnotationRetain holds the claim's RetainPolicy.
	AnnotationRetain = "windlass.dev/retain"
)
