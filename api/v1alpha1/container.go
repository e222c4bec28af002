package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Container is a Kubernetes container with an optional script. Its strings may hold expressions.
// Fields without a description mean what they mean in a pod.
type Container struct {
	// Name is required for a step, an init container and a sidecar, and must not be `main` there.
	// In a stage's `container` it is either left out or `main`.
	// +optional
	Name string `json:"name,omitempty"`
	// Image is the image to run.
	Image string `json:"image"`
	// Script is the text of a program to run, with `args` as its arguments.
	// The interpreter is the one in its `#!` line. Without that line it is `command`, and otherwise `sh -e`.
	// An expression in a script must give a number or a boolean, or be wrapped in `quote()` or `raw()`.
	// +optional
	Script string `json:"script,omitempty"`
	// +optional
	Command []string `json:"command,omitempty"`
	// +optional
	Args []string `json:"args,omitempty"`
	// +optional
	WorkingDir string `json:"workingDir,omitempty"`
	// +optional
	Ports []corev1.ContainerPort `json:"ports,omitempty"`
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`
	// +optional
	Resources Resources `json:"resources,omitzero"`
	// VolumeMounts mounts volumes by their names in the workflow's `volumes` and `volumeClaims`.
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// +optional
	LivenessProbe *corev1.Probe `json:"livenessProbe,omitempty"`
	// +optional
	ReadinessProbe *corev1.Probe `json:"readinessProbe,omitempty"`
	// +optional
	StartupProbe *corev1.Probe `json:"startupProbe,omitempty"`
	// +optional
	Lifecycle *corev1.Lifecycle `json:"lifecycle,omitempty"`
	// +optional
	TerminationMessagePath string `json:"terminationMessagePath,omitempty"`
	// +optional
	TerminationMessagePolicy corev1.TerminationMessagePolicy `json:"terminationMessagePolicy,omitempty"`
	// +optional
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// +optional
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
	// +optional
	Stdin bool `json:"stdin,omitempty"`
	// +optional
	StdinOnce bool `json:"stdinOnce,omitempty"`
	// +optional
	TTY bool `json:"tty,omitempty"`
}

// Resources holds a container's compute resources. Each quantity may be an expression.
type Resources struct {
	// Limits is the most that the container may use.
	// +optional
	Limits map[corev1.ResourceName]Quantity `json:"limits,omitempty"`
	// Requests is the amount that the scheduler reserves for the container.
	// +optional
	Requests map[corev1.ResourceName]Quantity `json:"requests,omitempty"`
}

// AuxiliaryContainer is an init container or a sidecar.
// It has the same fields as a stage's container, and it must have a name.
type AuxiliaryContainer struct {
	Container `json:",inline"`
	// MirrorVolumeMounts also mounts every volume that the stage's container mounts, at the same paths.
	// +optional
	MirrorVolumeMounts bool `json:"mirrorVolumeMounts,omitempty"`
}
