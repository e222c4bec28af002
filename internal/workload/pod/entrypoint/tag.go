package entrypoint

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsAlwaysPulled reports whether the kubelet asks the registry what an image's tag points to, each time that it
// starts a container. That is the default for the tag `latest`, which is itself the default.
func IsAlwaysPulled(image string, policy corev1.PullPolicy) bool {
	if strings.Contains(image, "@") {
		return false
	}
	_, tag, tagged := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return policy == corev1.PullAlways || policy == "" && (!tagged || tag == "latest")
}
