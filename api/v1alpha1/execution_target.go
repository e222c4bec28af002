package v1alpha1

// ExecutionTarget is another namespace or cluster in which a run's pods are created.
// The run's Stages, calls and locks stay in the run's own namespace.
// +kubebuilder:pruning:PreserveUnknownFields
type ExecutionTarget struct {
	// Namespace is the namespace of the pods. The default is the run's namespace.
	// If it is in this cluster, whoever submits the run must be allowed to create pods there.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// KubeconfigSecretRef names the key of a Secret, in the run's namespace, that holds a kubeconfig for another
	// cluster. The credentials must be written in the kubeconfig itself, not in files or commands that it names.
	// +optional
	KubeconfigSecretRef *KeyRef `json:"kubeconfigSecretRef,omitempty"`
}

// Resolve returns a copy of the target with its namespace filled in.
// It returns nil if there is no target, or if the target is only the run's own namespace.
func (t *ExecutionTarget) Resolve(runNamespace string) *ExecutionTarget {
	if t == nil {
		return nil
	}
	resolved := *t
	if resolved.Namespace == "" {
		resolved.Namespace = runNamespace
	}
	if resolved.Namespace == runNamespace && resolved.KubeconfigSecretRef == nil {
		return nil
	}
	return &resolved
}

// A remote pod is one in another namespace or cluster than its Stage. An owner reference cannot cross either
// boundary, so these labels, annotations and finalizers tie the two together.
const (
	// LabelStageNamespace holds the namespace of the pod's Stage. The manager watches remote pods by this label.
	LabelStageNamespace = "windlass.dev/home"
	// LabelStageUID holds the UID of the pod's Stage.
	LabelStageUID = "windlass.dev/stage-uid"
	// AnnotationOwner holds the `NAME/UID` of the pod's Stage.
	AnnotationOwner = "windlass.dev/owner"
	// FinalizerRemoteOutcome keeps a remote pod until its Stage has recorded the outcome.
	FinalizerRemoteOutcome = "windlass.dev/remote-outcome"
	// FinalizerRemotePods keeps a Stage until its remote pods have been deleted.
	FinalizerRemotePods = "windlass.dev/remote-pods"
)

// The reasons that concern remote pods.
const (
	// ReasonCluster means that a stage waits for the API server of its target.
	ReasonCluster = "Cluster"
	// ReasonKubeconfig means that a stage waits for the kubeconfig's Secret or, in Error, that it was refused.
	ReasonKubeconfig = "Kubeconfig"
	// ReasonPodsLeftBehind is the reason of the event that a deleted Stage emits if it cannot delete its pods.
	ReasonPodsLeftBehind = "PodsLeftBehind"
)
