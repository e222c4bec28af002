package entrypoint

import (
	"errors"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
)

// architectures returns those that a pod is confined to, or nil if it names none.
func architectures(spec *corev1.PodSpec) (allowed []string) {
	if selected := spec.NodeSelector[corev1.LabelArchStable]; selected != "" {
		return []string{selected}
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchExpressions, func(match corev1.NodeSelectorRequirement) bool {
			return match.Key == corev1.LabelArchStable && match.Operator == corev1.NodeSelectorOpIn
		})
		if i < 0 { // a node need match only one term
			return nil
		}
		allowed = append(allowed, term.MatchExpressions[i].Values...)
	}
	return allowed
}

// platformImage picks from a multi-platform image. The pod has no node yet, so where it leaves a
// choice, the manager's own architecture is the best guess.
func platformImage(images []v1.Descriptor, allowed []string) (v1.Hash, error) {
	images = slices.DeleteFunc(slices.Clone(images), func(image v1.Descriptor) bool {
		platform := image.Platform
		return platform != nil && (platform.OS != "linux" || allowed != nil && !slices.Contains(allowed, platform.Architecture))
	})
	if len(images) == 0 {
		return v1.Hash{}, errors.New(strings.TrimSpace("it has no image for Linux " + strings.Join(allowed, " or ")))
	}
	own := slices.IndexFunc(images, func(image v1.Descriptor) bool {
		return image.Platform != nil && image.Platform.Architecture == runtime.GOARCH
	})
	return images[max(own, 0)].Digest, nil
}
