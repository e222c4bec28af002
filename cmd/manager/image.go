package main

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/internal/workload/pod"
)

const containerName = "manager"

// findImage returns the image of the runner and the agent. It is the manager's own by default, so
// that one kustomize `images` override moves all three.
func findImage(ctx context.Context, config *rest.Config, s settings) (pod.Image, error) {
	if s.image != "" {
		return pod.Image{Name: s.image}, nil
	}
	if s.pod == "" {
		return pod.Image{}, errors.New("the image is unknown: set --image, --pod or $POD_NAME")
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return pod.Image{}, err
	}
	own, err := core.Pods(s.namespace).Get(ctx, s.pod, metav1.GetOptions{})
	if err != nil {
		return pod.Image{}, fmt.Errorf("reading the manager's image from its pod: %w", err)
	}
	for _, container := range own.Spec.Containers {
		if container.Name == containerName {
			return pod.Image{Name: container.Image, PullPolicy: container.ImagePullPolicy}, nil
		}
	}
	return pod.Image{}, fmt.Errorf("pod %s has no container named %q to take the image from: set --image", s.pod, containerName)
}
