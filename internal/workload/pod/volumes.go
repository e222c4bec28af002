package pod

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/podpatch"
	"windlass.dev/windlass/internal/spec/suggest"
)

// mountTime is how long a node may take to set a pod up before that is worth a word.
const mountTime = 10 * time.Second

// addVolumes gives a pod those of the run's volumes that it mounts. One that a patch has added wins.
// It must come before Windlass adds mounts of its own.
func addVolumes(spec *corev1.PodSpec, offered []corev1.Volume) error {
	known := slices.Concat(spec.Volumes, offered)
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		var wanted []string
		for _, mount := range container.VolumeMounts {
			if podpatch.IsReservedPath(mount.MountPath) {
				return fmt.Errorf("container %s: volumeMounts: %s is reserved for Windlass: mount %s elsewhere", container.Name, MountRoot, mount.Name)
			}
			wanted = append(wanted, mount.Name)
		}
		for _, device := range container.VolumeDevices {
			wanted = append(wanted, device.Name)
		}
		for _, name := range wanted {
			named := func(volume corev1.Volume) bool { return volume.Name == name }
			i := slices.IndexFunc(known, named)
			if i < 0 {
				return fmt.Errorf("container %s: volumeMounts: unknown volume %.63q: %s", container.Name, name, suggest.Advice(name, volumeNames(known)))
			}
			if !slices.ContainsFunc(spec.Volumes, named) {
				spec.Volumes = append(spec.Volumes, *known[i].DeepCopy())
			}
		}
	}
	return nil
}

func volumeNames(volumes []corev1.Volume) (names []string) {
	for _, volume := range volumes {
		names = append(names, volume.Name)
	}
	return names
}

// outsideVolumes returns the volumes that depend on something outside the pod, cut down to what is read of them.
func outsideVolumes(volumes []corev1.Volume) (outside []corev1.Volume) {
	for _, volume := range volumes {
		// The API server adds the last kind, for the service account's token.
		if volume.EmptyDir == nil && volume.DownwardAPI == nil && volume.Name != planVolume && !strings.HasPrefix(volume.Name, "kube-api-access-") {
			outside = append(outside, corev1.Volume{Name: volume.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: volume.PersistentVolumeClaim}})
		}
	}
	return outside
}

// mounting says that a pod may be stuck on a volume, or when it will be time to. A pod's status shows
// only that its node has not set it up, which a long pull can look like too, so the wait has no limit.
func mounting(pod *corev1.Pod, now time.Time) (wait attempt.Wait, recheckAt time.Time) {
	volumes := volumeNames(outsideVolumes(pod.Spec.Volumes))
	i := slices.IndexFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReadyToStartContainers && condition.Status == corev1.ConditionFalse
	})
	if i < 0 || volumes == nil {
		return wait, recheckAt
	}
	if due := pod.Status.Conditions[i].LastTransitionTime.Add(mountTime); now.Before(due) {
		return wait, due
	}
	return attempt.Wait{Reason: v1alpha1.ReasonVolume, Message: fmt.Sprintf(
		"waiting for its node to set the pod up, which may be stuck on volume %s; `kubectl describe pod %s` shows why",
		strings.Join(volumes, " or "), pod.Name)}, recheckAt
}
