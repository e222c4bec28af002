package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Container is a Kubernetes container with an optional script. Its strings may hold expressions.
// Fields without a description mean what they mean in a pod.
type Container struct {
	// Name can only be `main` for a stage's `container`. A step, an init container or a sidecar must have another.
	// +optional
	Name string `json:"name,omitempty"`
	// Image is the image to run.
	Image string `json:"image"`
	// Script is run by its `#!` line, else by `command`, else by `sh -e`, with `args` as its
	// arguments. An expression in it must be a number or a boolean, or be wrapped in `quote()` or `raw()`.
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
	// VolumeMounts name the workflow's `volumes` and `volumeClaims`.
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

// Resources is a container's compute resources.
type Resources struct {
	// Limits is the most that the container may use.
	// +optional
	Limits map[corev1.ResourceName]Quantity `json:"limits,omitempty"`
	// Requests is what the scheduler sets aside for it.
	// +optional
	Requests map[corev1.ResourceName]Quantity `json:"requests,omitempty"`
}
