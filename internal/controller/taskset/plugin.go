package taskset

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	prepareContainer = "windlass-prepare"
	// accountDir is where a Kubernetes client looks for its pod's token.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// argoUser is that of Argo's agent pod, on which plugins rely if their image's user is root.
	argoUser = 8737
)

// addPlugin turns an agent's pod into that of a plugin. The plugin is a native sidecar, so the kubelet
// starts it again if it crashes, and stops it only once the agent has drained.
func addPlugin(worker *corev1.Pod, options agent.Options, executor *plugin.Plugin) {
	worker.Name, worker.Spec.ServiceAccountName = podName(options.Instance, executor.Name), pluginAgent
	own, sidecar := &worker.Spec.Containers[0], executor.Container.DeepCopy()
	sidecar.Name, sidecar.RestartPolicy = cmp.Or(sidecar.Name, "plugin"), new(corev1.ContainerRestartPolicyAlways)
	if security := sidecar.SecurityContext; security != nil && security.RunAsUser == nil && ptr.Deref(security.RunAsNonRoot, false) {
		security.RunAsUser = new(int64(argoUser))
	}
	options.Plugin = agent.PluginOptions{Name: executor.Name, Port: int(sidecar.Ports[0].ContainerPort), TokenDir: pod.MountRoot + "/plugin"}
	share := func(volume, ours, theirs string) {
		own.VolumeMounts = append(own.VolumeMounts, addFolder(worker, volume, ours))
		sidecar.VolumeMounts = append(sidecar.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: theirs, ReadOnly: true})
	}
	share("windlass-plugin-token", options.Plugin.TokenDir, plugin.TokenDir)
	if executor.WantsAccountToken {
		options.Plugin.AccountDir = pod.MountRoot + "/account"
		share("windlass-plugin-account", options.Plugin.AccountDir, accountDir)
	}
	own.Args, own.VolumeMounts = options.Args(), append(own.VolumeMounts, addOwnToken(worker))
	prepare := own.DeepCopy()
	prepare.Name, prepare.Args = prepareContainer, append(slices.Clip(own.Args), agent.PrepareFlag)
	worker.Spec.InitContainers = []corev1.Container{*prepare, *sidecar}
}

// addOwnToken takes the place of the token that Kubernetes would mount in every container.
func addOwnToken(worker *corev1.Pod) corev1.VolumeMount {
	const volume = "windlass-account"
	worker.Spec.AutomountServiceAccountToken = new(false)
	worker.Spec.Volumes = append(worker.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{
		Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
			{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}},
			{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"}}},
		}},
	}})
	return corev1.VolumeMount{Name: volume, MountPath: accountDir, ReadOnly: true}
}
