package pod

import corev1 "k8s.io/api/core/v1"

// pinImages adds to each image the digest that a cache key has for it, so that the pod runs what the key says.
func pinImages(spec *corev1.PodSpec, digests map[string]string) {
	pin := func(image *string) {
		if digest := digests[*image]; digest != "" {
			*image += "@" + digest
		}
	}
	for i := range spec.InitContainers {
		pin(&spec.InitContainers[i].Image)
	}
	for i := range spec.Containers {
		pin(&spec.Containers[i].Image)
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			pin(&volume.Image.Reference)
		}
	}
}
