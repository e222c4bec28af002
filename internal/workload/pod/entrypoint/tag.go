package entrypoint

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsAlwaysPulled reports whether the kubelet resolves an image's tag again each time that it starts a container.
// That is so with the pull policy Always, which is the default for the tag `latest` and for an image without a tag.
func IsAlwaysPulled(image string, policy corev1.PullPolicy) bool {
	if hasDigest := strings.Contains(image, "@"); hasDigest {
		return false
	}
	// The tag is looked for only after the last slash, since a registry's port also follows a colon.
	_, tag, hasTag := strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return policy == corev1.PullAlways || policy == "" && (!hasTag || tag == "latest")
}
