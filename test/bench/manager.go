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

// process is the manager, as its node's kernel sees it.
type process struct{ procfs.Proc }

func (p process) cpu() (time.Duration, error) {
	stat, err := p.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}

// peak is the most that has been resident, the program's own pages included.
func (p process) peak() (mebibytes, error) {
	status, err := p.NewStatus()
	return mebibytes(status.VmHWM) / (1 << 20), err
}

// restartManager gives a measurement a manager whose peak memory is its own, and waits until that leads.
func (b *bench) restartManager(ctx context.Context) error {
	if _, err := quiet(ctx); err != nil || b.oneManager && b.manager.PID != 0 {
		return err
	}
	system, managers := client.InNamespace("windlass-system"), client.MatchingLabels{"app.kubernetes.io/component": "manager"}
	if err := b.DeleteAllOf(ctx, &corev1.Pod{}, system, managers); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := until(ctx, func() (bool, error) {
		err := b.List(ctx, &pods, system, managers)
		return len(pods.Items) == 1 && pods.Items[0].DeletionTimestamp == nil &&
			slices.ContainsFunc(pods.Items[0].Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Ready }), err
	}); err != nil {
		return fmt.Errorf("waiting for the manager: %w", err)
	}
	_, container, _ := strings.Cut(pods.Items[0].Status.ContainerStatuses[0].ContainerID, "://")
	all, err := procfs.AllProcs()
	i := slices.IndexFunc(all, func(candidate procfs.Proc) bool {
		groups, _ := candidate.Cgroups() // it may have ended
		return slices.ContainsFunc(groups, func(group procfs.Cgroup) bool { return strings.HasSuffix(group.Path, container) })
	})
	if i < 0 {
		return fmt.Errorf("finding the process of the manager's container %s: %w", container, err)
	}
	b.manager = process{all[i]}
	return b.inNamespace(ctx, func(namespace string) error {
		// The Service's routes follow the pod's readiness by a moment.
		return until(ctx, func() (bool, error) {
			_, err := b.windlass(ctx, namespace, oneStep)
			return err == nil, nil
		})
	})
}
