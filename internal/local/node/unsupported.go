package node

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// checkSupported returns an error that lists everything in a pod that needs a real node, or nil if nothing does.
func checkSupported(pod *corev1.Pod) error {
	var unsupported []string
	if policy := pod.Spec.RestartPolicy; policy != corev1.RestartPolicyNever {
		unsupported = append(unsupported, "restartPolicy "+string(policy))
	}
	// These cannot just be ignored. With the machine's own name resolution, a step could reach the wrong host.
	if len(pod.Spec.HostAliases) > 0 {
		unsupported = append(unsupported, "hostAliases")
	}
	if dns := pod.Spec.DNSConfig; dns != nil && len(dns.Nameservers)+len(dns.Searches) > 0 {
		unsupported = append(unsupported, "the nameservers and searches of dnsConfig")
	}
	for _, volume := range pod.Spec.Volumes {
		unsupported = append(unsupported, unsupportedInVolume(pod, volume)...)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, feature := range unsupportedInContainer(&container) {
			unsupported = append(unsupported, fmt.Sprintf("%s in container %s", feature, container.Name))
		}
	}
	if unsupported == nil {
		return nil
	}
	return fmt.Errorf("local mode runs commands on this machine, and it takes a real node for: %s",
		strings.Join(unsupported, "; "))
}

func unsupportedInContainer(c *corev1.Container) (unsupported []string) {
	addIf := func(isUsed bool, feature string) {
		if isUsed {
			unsupported = append(unsupported, feature)
		}
	}
	usesEntrypoint := len(c.Command) == 0 || podworkload.LacksCommand(c)
	addIf(usesEntrypoint, "the entrypoint of image "+c.Image+" (set command or script)")
	addIf(c.RestartPolicy != nil, "a sidecar's restartPolicy")
	addIf(c.Lifecycle != nil, "lifecycle")
	addIf(c.LivenessProbe != nil, "livenessProbe")
	addIf(c.ReadinessProbe != nil, "readinessProbe")
	addIf(c.StartupProbe != nil, "startupProbe")
	addIf(c.Stdin, "stdin")
	addIf(c.TTY, "tty")
	for _, mount := range c.VolumeMounts {
		// Nothing is really mounted. A process finds a volume only through the paths that Windlass passes to it.
		addIf(!strings.HasPrefix(mount.MountPath, podworkload.MountRoot+"/"), "the mount at "+mount.MountPath)
		addIf(mount.SubPath != "" || mount.SubPathExpr != "", "the subPath of volume "+mount.Name)
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil {
			addIf(from.ResourceFieldRef != nil, "the resourceFieldRef of variable "+variable.Name)
			addIf(from.FileKeyRef != nil, "the fileKeyRef of variable "+variable.Name)
		}
	}
	return unsupported
}
