package node

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// refusal names everything in a pod that needs a real node, if anything does.
func refusal(pod *corev1.Pod) error {
	var needs []string
	if policy := pod.Spec.RestartPolicy; policy != corev1.RestartPolicyNever {
		needs = append(needs, "restartPolicy "+string(policy))
	}
	// With the machine's own names instead, a step could reach another host than the one it was meant to.
	if len(pod.Spec.HostAliases) > 0 {
		needs = append(needs, "hostAliases")
	}
	if dns := pod.Spec.DNSConfig; dns != nil && len(dns.Nameservers)+len(dns.Searches) > 0 {
		needs = append(needs, "the nameservers and searches of dnsConfig")
	}
	for _, volume := range pod.Spec.Volumes {
		needs = append(needs, volumeNeeds(pod, volume)...)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, need := range containerNeeds(&container) {
			needs = append(needs, fmt.Sprintf("%s in container %s", need, container.Name))
		}
	}
	if needs == nil {
		return nil
	}
	return fmt.Errorf("local mode runs commands on this machine, and it takes a real node for: %s", strings.Join(needs, "; "))
}

func containerNeeds(c *corev1.Container) (needs []string) {
	need := func(present bool, what string) {
		if present {
			needs = append(needs, what)
		}
	}
	need(len(c.Command) == 0 || podworkload.LacksCommand(c), "the entrypoint of image "+c.Image+" (set command or script)")
	need(c.RestartPolicy != nil, "a sidecar's restartPolicy")
	need(c.Lifecycle != nil, "lifecycle")
	need(c.LivenessProbe != nil, "livenessProbe")
	need(c.ReadinessProbe != nil, "readinessProbe")
	need(c.StartupProbe != nil, "startupProbe")
	need(c.Stdin, "stdin")
	need(c.TTY, "tty")
	for _, mount := range c.VolumeMounts {
		// A process sees a volume only through the paths that Windlass hands to it.
		need(!strings.HasPrefix(mount.MountPath, podworkload.MountRoot+"/"), "the mount at "+mount.MountPath)
		need(mount.SubPath != "" || mount.SubPathExpr != "", "the subPath of volume "+mount.Name)
	}
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil {
			need(from.ResourceFieldRef != nil, "the resourceFieldRef of variable "+variable.Name)
			need(from.FileKeyRef != nil, "the fileKeyRef of variable "+variable.Name)
		}
	}
	return needs
}
