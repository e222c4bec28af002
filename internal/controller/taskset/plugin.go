package taskset

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	prepareContainer = "windlass-prepare"
	// serviceAccountDir is where a Kubernetes client looks for its pod's token.
	serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// argoUserID is the user of Argo's agent pod. A plugin written for Argo relies on it if it sets runAsNonRoot
	// and its image runs as root.
	argoUserID = 8737
)

// addPlugin turns the pod of the HTTP agent into that of a plugin's agent. The plugin is a native sidecar, so the
// kubelet restarts it if it crashes, and stops it only after the agent has finished its calls.
func addPlugin(agentPod *corev1.Pod, options agent.Options, servedPlugin *plugin.Plugin) {
	agentPod.Name = agentPodName(options.Instance, servedPlugin.Name)
	agentPod.Spec.ServiceAccountName = pluginAgentName

	sidecar := servedPlugin.Container.DeepCopy()
	sidecar.Name = cmp.Or(sidecar.Name, "plugin")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	security := sidecar.SecurityContext
	if security != nil && security.RunAsUser == nil && ptr.Deref(security.RunAsNonRoot, false) {
		security.RunAsUser = new(int64(argoUserID))
	}

	// The agent writes the plugin's tokens to folders that the plugin can only read.
	container := &agentPod.Spec.Containers[0]
	shareFolder := func(volumeName, agentPath, pluginPath string) {
		container.VolumeMounts = append(container.VolumeMounts, addEmptyDir(agentPod, volumeName, agentPath))
		pluginMount := corev1.VolumeMount{Name: volumeName, MountPath: pluginPath, ReadOnly: true}
		sidecar.VolumeMounts = append(sidecar.VolumeMounts, pluginMount)
	}
	options.Plugin = agent.PluginOptions{
		Name:     servedPlugin.Name,
		Port:     int(sidecar.Ports[0].ContainerPort),
		TokenDir: pod.MountRoot + "/plugin",
	}
	shareFolder("windlass-plugin-token", options.Plugin.TokenDir, plugin.TokenDir)
	if servedPlugin.WantsAccountToken {
		options.Plugin.AccountDir = pod.MountRoot + "/account"
		shareFolder("windlass-plugin-account", options.Plugin.AccountDir, serviceAccountDir)
	}
	container.Args = options.Args()
	container.VolumeMounts = append(container.VolumeMounts, addAgentToken(agentPod))

	// An init container fills those folders before the plugin starts.
	prepare := container.DeepCopy()
	prepare.Name = prepareContainer
	prepare.Args = append(prepare.Args, agent.PrepareFlag)
	agentPod.Spec.InitContainers = []corev1.Container{*prepare, *sidecar}
}

// addAgentToken adds a volume with the pod's service account token, and returns a mount for it.
// It turns off the automatic mount, which would give the plugin's container the agent's token too.
func addAgentToken(agentPod *corev1.Pod) corev1.VolumeMount {
	const volumeName = "windlass-account"
	rootCA := corev1.LocalObjectReference{Name: "kube-root-ca.crt"}
	sources := []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: rootCA}},
	}
	agentPod.Spec.AutomountServiceAccountToken = new(false)
	agentPod.Spec.Volumes = append(agentPod.Spec.Volumes, corev1.Volume{
		Name:         volumeName,
		VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}},
	})
	return corev1.VolumeMount{Name: volumeName, MountPath: serviceAccountDir, ReadOnly: true}
}
