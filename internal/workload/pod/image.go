package pod

import corev1 "k8s.io/api/core/v1"

// imageUser is the user of Windlass's own image.
const imageUser = 65532

// Image is Windlass's own image, which holds the runner and the agent.
type Image struct {
	Name       string
	PullPolicy corev1.PullPolicy
}

// Container returns a container that runs one of the image's programs at the `restricted` Pod
// Security level.
func (i Image) Container(name, program string) corev1.Container {
	return corev1.Container{
		Name:                     name,
		Image:                    i.Name,
		ImagePullPolicy:          i.PullPolicy,
		Command:                  []string{"/" + program},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			RunAsUser:                new(int64(imageUser)),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}
