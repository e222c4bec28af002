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

// containerName is the name of the manager's container in its Deployment.
const containerName = "manager"

// findImage returns the image of the runner and the agent. By default it is the manager's own image, so that one
// `images` override in a kustomization changes all three programs.
func findImage(ctx context.Context, config *rest.Config, flags settings) (pod.Image, error) {
	if flags.image != "" {
		return pod.Image{Name: flags.image}, nil
	}
	if flags.podName == "" {
		return pod.Image{}, errors.New("the image is unknown: set --image, --pod or $POD_NAME")
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return pod.Image{}, fmt.Errorf("creating a client to read the manager's pod: %w", err)
	}
	ownPod, err := core.Pods(flags.namespace).Get(ctx, flags.podName, metav1.GetOptions{})
	if err != nil {
		return pod.Image{}, fmt.Errorf("reading the manager's image from its pod: %w", err)
	}
	for _, container := range ownPod.Spec.Containers {
		if container.Name == containerName {
			return pod.Image{Name: container.Image, PullPolicy: container.ImagePullPolicy}, nil
		}
	}
	return pod.Image{}, fmt.Errorf("pod %s has no container named %q to take the image from: set --image",
		flags.podName, containerName)
}
