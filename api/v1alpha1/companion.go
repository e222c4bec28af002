package v1alpha1

// AuxiliaryContainer is an init container or a sidecar. It is written as a stage's container is, and has a name.
type AuxiliaryContainer struct {
	Container `json:",inline"`
	// MirrorVolumeMounts also mounts what the stage's container does, at the same paths.
	// +optional
	MirrorVolumeMounts bool `json:"mirrorVolumeMounts,omitempty"`
}
