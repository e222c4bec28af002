package v1alpha1

// ExecutionTarget is another namespace or cluster for a run's pods. Its Stages, calls and locks stay where the run is.
// +kubebuilder:pruning:PreserveUnknownFields
type ExecutionTarget struct {
	// Namespace is that of the pods, by default the run's own. In this cluster, whoever submits the
	// run must be allowed to create pods there.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// KubeconfigSecretRef is a key of a Secret in the run's namespace, with a kubeconfig for another
	// cluster. Its credentials must be inline.
	// +optional
	KubeconfigSecretRef *KeyRef `json:"kubeconfigSecretRef,omitempty"`
}

// Resolve returns the place with its namespace filled in, or nil if it is the home namespace itself.
func (e *ExecutionTarget) Resolve(home string) *ExecutionTarget {
	if e == nil {
		return nil
	}
	place := *e
	if place.Namespace == "" {
		place.Namespace = home
	}
	if place.Namespace == home && place.KubeconfigSecretRef == nil {
		return nil
	}
	return &place
}

// What ties a pod that runs elsewhere to its Stage, in the place of an owner reference.
const (
	// LabelStageNamespace names the Stage's namespace. The manager watches such pods by it.
	LabelStageNamespace = "windlass.dev/home"
	// LabelStageUID holds the Stage's UID.
	LabelStageUID = "windlass.dev/stage-uid"
	// AnnotationOwner holds the Stage's `NAME/UID`.
	AnnotationOwner = "windlass.dev/owner"
	// FinalizerRemoteOutcome keeps the pod until the Stage has recorded its outcome.
	FinalizerRemoteOutcome = "windlass.dev/remote-outcome"
	// FinalizerRemotePods keeps the Stage until its pods have been deleted.
	FinalizerRemotePods = "windlass.dev/remote-pods"
)

// Reasons that concern pods which run elsewhere.
const (
	// ReasonCluster is that of a wait for their API server.
	ReasonCluster = "Cluster"
	// ReasonKubeconfig is that of a wait for the Secret, and of the Error of one that is refused.
	ReasonKubeconfig = "Kubeconfig"
	// ReasonPodsLeftBehind is that of the event of a deleted Stage that has given up on its pods.
	ReasonPodsLeftBehind = "PodsLeftBehind"
)
