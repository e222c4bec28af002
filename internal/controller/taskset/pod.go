package taskset

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	// httpAgentName is the name of the agent that makes HTTP calls. Its pod, ServiceAccount, RoleBinding and
	// ClusterRole all have this name.
	httpAgentName = agent.Program
	// pluginAgentName is the same for the agents of plugins. Their pods add the plugin's name to it.
	pluginAgentName = "windlass-plugin"
	agentContainer  = "agent"
	// versionLabel holds a hash of the pod's spec, which changes with the release, the settings and the plugin.
	// Comparing the specs themselves would not work, because admission webhooks rewrite them.
	versionLabel = "windlass.dev/image"
	scratchDir   = pod.MountRoot + "/scratch"
)

// AgentSettings configures the agents' pods.
type AgentSettings struct {
	Image pod.Image
	// Resources, if it is set, replaces the default requests and limits.
	Resources *corev1.ResourceRequirements
	// PullSecrets names image pull secrets in each agent's namespace.
	PullSecrets []corev1.LocalObjectReference
	// IdleTimeout is how long an agent without work keeps running.
	IdleTimeout time.Duration
	// Instance is the manager's instance. Its agents serve only the TaskSets of that instance.
	Instance string
	// Verbosity is the agents' log level.
	Verbosity int
}

// defaultResources includes limits, because a ResourceQuota on limits rejects a pod that sets none.
var defaultResources = corev1.ResourceRequirements{
	Requests: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("10m"),
		corev1.ResourceMemory: resource.MustParse("64Mi"),
	},
	Limits: corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("1"),
		corev1.ResourceMemory: resource.MustParse("512Mi"),
	},
}

// agentPodName returns the name of the agent pod for a plugin. An empty pluginName means the agent for HTTP calls.
func agentPodName(instance, pluginName string) string {
	name := httpAgentName
	if pluginName != "" {
		name = pluginAgentName + "-" + pluginName
	}
	if instance != "" {
		name = instance + "-" + name
	}
	return names.LabelValue(name)
}

func isAgent(object client.Object) bool {
	return object.GetLabels()[v1alpha1.LabelComponent] == v1alpha1.ComponentAgent
}

func agentObjectMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace,
		Name:      name,
		Labels:    map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentAgent},
	}
}

// buildAgentPod returns the pod of a namespace's agent. The plugin is nil for the agent that makes HTTP calls.
func buildAgentPod(namespace string, settings AgentSettings, servedPlugin *plugin.Plugin) *corev1.Pod {
	const exitTime = 10 * time.Second
	agentPod := &corev1.Pod{
		ObjectMeta: agentObjectMeta(namespace, agentPodName(settings.Instance, "")),
		Spec: corev1.PodSpec{
			ServiceAccountName: httpAgentName,
			ImagePullSecrets:   settings.PullSecrets,
			// The reconciler replaces a pod that stops. The kubelet's restarts would back off for up to five minutes.
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64((agent.DrainTimeout + exitTime).Seconds())),
		},
	}
	agentPod.Labels[v1alpha1.LabelExcludeFromBackup] = "true"
	scope.AddInstanceLabel(agentPod.Labels, settings.Instance)

	options := agent.Options{
		Verbosity:  settings.Verbosity,
		Namespace:  namespace,
		Instance:   settings.Instance,
		PlanDir:    pod.PlanDir,
		ScratchDir: scratchDir,
	}
	container := settings.Image.Container(agentContainer, agent.Program)
	container.Args = options.Args()
	container.Resources = *cmp.Or(settings.Resources, &defaultResources).DeepCopy()
	// Go's garbage collector does not read the container's memory limit.
	if limit := container.Resources.Limits.Memory().Value(); limit > 0 {
		container.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: strconv.FormatInt(limit/5*4, 10)}}
	}
	container.VolumeMounts = []corev1.VolumeMount{
		pod.AddPlan(agentPod, runner.Plan{}),
		addEmptyDir(agentPod, "windlass-scratch", scratchDir),
	}
	agentPod.Spec.Containers = []corev1.Container{container}
	if servedPlugin != nil {
		addPlugin(agentPod, options, servedPlugin)
	}

	encodedSpec, _ := json.Marshal(agentPod.Spec) // A pod's spec always encodes.
	agentPod.Labels[versionLabel] = names.Hash(string(encodedSpec))
	return agentPod
}

// addEmptyDir adds a volume to the pod, and returns a mount for it.
func addEmptyDir(agentPod *corev1.Pod, volumeName, mountPath string) corev1.VolumeMount {
	agentPod.Spec.Volumes = append(agentPod.Spec.Volumes, corev1.Volume{
		Name:         volumeName,
		VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}},
	})
	return corev1.VolumeMount{Name: volumeName, MountPath: mountPath}
}

// buildAgentRBAC returns the ServiceAccount and the RoleBinding that an agent's pod needs.
func buildAgentRBAC(agentPod *corev1.Pod) []client.Object {
	namespace, account := agentPod.Namespace, agentPod.Spec.ServiceAccountName
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: agentObjectMeta(namespace, account)},
		&rbacv1.RoleBinding{
			ObjectMeta: agentObjectMeta(namespace, account),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: account},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}},
		},
	}
}
