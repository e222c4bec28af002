package v1alpha1

// Companion is an init container or a sidecar. It is written as a stage's container is, and has a name.
type Companion struct {
	Container `json:",inline"`
	// MirrorVolumeMounts also mounts what the stage's container does, at the same paths.
	// +optional
	MirrorVolumeMounts bool `json:"mirrorVolumeMounts,omitempty"`
}
