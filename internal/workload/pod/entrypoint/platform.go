package entrypoint

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
)

// allowedArchitectures returns the architectures that a pod's node selector or affinity limits it to.
// It returns nil if the pod may run on any.
func allowedArchitectures(spec *corev1.PodSpec) []string {
	if selected := spec.NodeSelector[corev1.LabelArchStable]; selected != "" {
		return []string{selected}
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return nil
	}
	listsArchitectures := func(requirement corev1.NodeSelectorRequirement) bool {
		return requirement.Key == corev1.LabelArchStable && requirement.Operator == corev1.NodeSelectorOpIn
	}
	var allowed []string
	for _, term := range required.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, listsArchitectures)
		// A node has to match only one term, so a term without an architecture allows them all.
		if i < 0 {
			return nil
		}
		allowed = append(allowed, term.MatchExpressions[i].Values...)
	}
	return allowed
}

// choosePlatform returns the digest of one image of a multi-platform index. The pod has no node yet, so if several
// architectures are allowed, the manager's own is the best guess.
func choosePlatform(images []v1.Descriptor, allowed []string) (v1.Hash, error) {
	candidates := slices.DeleteFunc(slices.Clone(images), func(image v1.Descriptor) bool {
		if image.Platform == nil {
			return false
		}
		isAllowed := allowed == nil || slices.Contains(allowed, image.Platform.Architecture)
		return image.Platform.OS != "linux" || !isAllowed
	})
	if len(candidates) == 0 {
		return v1.Hash{}, errors.New(strings.TrimSpace("it has no image for Linux " + strings.Join(allowed, " or ")))
	}
	for _, image := range candidates {
		if image.Platform != nil && image.Platform.Architecture == runtime.GOARCH {
			return image.Digest, nil
		}
	}
	return candidates[0].Digest, nil
}
