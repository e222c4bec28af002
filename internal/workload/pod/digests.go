package pod

import corev1 "k8s.io/api/core/v1"

// pinImages appends to each image the digest that the stage's cache key has for it, so that the pod runs exactly the
// image that the key describes.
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
