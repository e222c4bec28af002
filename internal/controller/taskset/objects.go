package taskset

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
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
	// agentName names the pod, the account and the binding of the agent that makes HTTP calls, and the
	// ClusterRole that is bound. pluginAgent does so for the agents of plugins, whose pods add to it.
	agentName      = agent.Program
	pluginAgent    = "windlass-plugin"
	agentContainer = "agent"
	// versionLabel tells an agent of another release, other settings or an edited plugin. The pod's spec
	// does not, since admission webhooks rewrite it.
	versionLabel = "windlass.dev/image"
	scratchDir   = pod.MountRoot + "/scratch"
)

// AgentSettings is what agents are made from.
type AgentSettings struct {
	Image pod.Image
	// Resources replaces the default ones, if it is set.
	Resources *corev1.ResourceRequirements
	// PullSecrets are looked for in each agent's namespace.
	PullSecrets []corev1.LocalObjectReference
	// IdleTimeout is how long an agent without work stays up.
	IdleTimeout time.Duration
	// Instance is the manager's. Its agents serve only its TaskSets.
	Instance string
}

// A quota on limits refuses a pod that sets none.
var defaultResources = corev1.ResourceRequirements{
	Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
	Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("512Mi")},
}

// podName names the agent that serves a plugin, or with none the HTTP calls.
func podName(instance, plugin string) string {
	name := agentName
	if plugin != "" {
		name = pluginAgent + "-" + plugin
	}
	return names.LabelValue(strings.TrimPrefix(instance+"-"+name, "-"))
}

func agentMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentAgent}}
}

// agentPod returns the pod of a namespace's agent. The plugin is nil for the one that makes HTTP calls.
func agentPod(namespace string, settings AgentSettings, plugin *plugin.Plugin) *corev1.Pod {
	container := settings.Image.Container(agentContainer, agent.Program)
	options := agent.Options{Namespace: namespace, Instance: settings.Instance, PlanDir: pod.PlanDir, ScratchDir: scratchDir}
	container.Args, container.Resources = options.Args(), *cmp.Or(settings.Resources, &defaultResources).DeepCopy()
	if limit := container.Resources.Limits.Memory().Value(); limit > 0 { // Go's collector does not know of it
		container.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: strconv.FormatInt(limit/5*4, 10)}}
	}
	worker := &corev1.Pod{ObjectMeta: agentMeta(namespace, podName(settings.Instance, "")), Spec: corev1.PodSpec{
		ServiceAccountName: agentName,
		ImagePullSecrets:   settings.PullSecrets,
		// The kubelet's own restarts back off for up to five minutes.
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64((agent.DrainTimeout + 10*time.Second).Seconds())),
	}}
	worker.Labels[v1alpha1.LabelExcludeFromBackup] = "true"
	container.VolumeMounts = []corev1.VolumeMount{pod.AddPlan(worker, runner.Plan{}), addFolder(worker, "windlass-scratch", scratchDir)}
	if worker.Spec.Containers = []corev1.Container{container}; plugin != nil {
		addPlugin(worker, options, plugin)
	}
	spec, _ := json.Marshal(worker.Spec) // a pod always encodes
	scope.AddInstanceLabel(worker.Labels, settings.Instance)[versionLabel] = names.Hash(string(spec))
	return worker
}

func addFolder(worker *corev1.Pod, volume, dir string) corev1.VolumeMount {
	worker.Spec.Volumes = append(worker.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	return corev1.VolumeMount{Name: volume, MountPath: dir}
}

// agentObjects returns all that an agent's pod needs and then that, in the order of creation.
func agentObjects(worker *corev1.Pod) []client.Object {
	account := worker.Spec.ServiceAccountName
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: agentMeta(worker.Namespace, account)},
		&rbacv1.RoleBinding{
			ObjectMeta: agentMeta(worker.Namespace, account),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: account},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: worker.Namespace, Name: account}},
		},
		worker,
	}
}
