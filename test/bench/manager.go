package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// managerProcess reads the manager's resource usage from /proc. That works because the test cluster's containers are
// processes on the machine that runs the benchmark.
type managerProcess struct{ procfs.Proc }

func (p managerProcess) cpuTime() (time.Duration, error) {
	stat, err := p.Stat()
	if err != nil {
		return 0, fmt.Errorf("reading the manager's CPU time: %w", err)
	}
	return time.Duration(stat.CPUTime() * float64(time.Second)), nil
}

// peakMemory returns the most memory that has been resident, including the pages of the program itself.
func (p managerProcess) peakMemory() (mebibytes, error) {
	status, err := p.NewStatus()
	if err != nil {
		return 0, fmt.Errorf("reading the manager's memory: %w", err)
	}
	return mebibytes(status.VmHWM) / (1 << 20), nil
}

// restartManager replaces the manager's pod, so that the peak memory belongs to the next measurement alone. It returns
// once the new manager has completed a run.
func (b *bench) restartManager(ctx context.Context) error {
	if _, err := waitUntilQuiet(ctx); err != nil {
		return err
	}
	if b.reuseManager && b.manager.PID != 0 {
		return nil
	}
	pod, err := b.replaceManagerPod(ctx)
	if err != nil {
		return err
	}
	b.manager, err = findManagerProcess(pod)
	if err != nil {
		return err
	}
	return b.inNewNamespace(ctx, func(namespace string) error {
		// The first tries may fail, because the webhooks' Service reaches a pod only a moment after it is ready.
		return pollUntil(ctx, func() (bool, error) {
			_, err := b.runWithWindlass(ctx, namespace, oneStepRun)
			return err == nil, nil
		})
	})
}

// replaceManagerPod deletes the manager's pod, and returns its replacement once that is ready.
func (b *bench) replaceManagerPod(ctx context.Context) (*corev1.Pod, error) {
	namespace := client.InNamespace("windlass-system")
	labels := client.MatchingLabels{"app.kubernetes.io/component": "manager"}
	if err := b.DeleteAllOf(ctx, &corev1.Pod{}, namespace, labels); err != nil {
		return nil, fmt.Errorf("deleting the manager's pod: %w", err)
	}
	var pods corev1.PodList
	err := pollUntil(ctx, func() (bool, error) {
		err := b.List(ctx, &pods, namespace, labels)
		return len(pods.Items) == 1 && isReady(&pods.Items[0]), err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the manager: %w", err)
	}
	return &pods.Items[0], nil
}

func isReady(pod *corev1.Pod) bool {
	isContainerReady := func(status corev1.ContainerStatus) bool { return status.Ready }
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.ContainerStatuses, isContainerReady)
}

// findManagerProcess finds the process whose cgroup is named after the pod's container.
func findManagerProcess(pod *corev1.Pod) (managerProcess, error) {
	_, containerID, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	processes, err := procfs.AllProcs()
	if err != nil {
		return managerProcess{}, fmt.Errorf("listing processes: %w", err)
	}
	for _, process := range processes {
		cgroups, _ := process.Cgroups() // the process may have ended since it was listed
		for _, cgroup := range cgroups {
			if strings.HasSuffix(cgroup.Path, containerID) {
				return managerProcess{process}, nil
			}
		}
	}
	return managerProcess{}, fmt.Errorf("no process belongs to the manager's container %s", containerID)
}
