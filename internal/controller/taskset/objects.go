package taskset

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/transfer"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	// agentName names the agent's pod, account and binding, and the ClusterRole that is bound.
	agentName      = agent.Program
	agentContainer = "agent"
	// imageLabel tells an agent of another release. The pod's spec does not, since admission
	// webhooks rewrite images.
	imageLabel = "windlass.dev/image"
)

// agentObjects returns all that a namespace needs for its calls, in the order of creation.
func agentObjects(namespace string, image pod.Image, gateway transfer.Endpoint) ([]client.Object, error) {
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: agentName, Labels: map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentAgent}}
	}
	container := image.Container(agentContainer, agent.Program)
	container.Args = []string{"--namespace", namespace, "--plan", pod.PlanDir}
	// Go's collector does not know of the container's limit.
	container.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "400MiB"}}
	// A quota on limits refuses a pod that sets none.
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("64Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("512Mi")},
	}
	worker := &corev1.Pod{ObjectMeta: meta(), Spec: corev1.PodSpec{
		Containers:         []corev1.Container{container},
		ServiceAccountName: agentName,
		// The kubelet's own restarts back off for up to five minutes.
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64((agent.DrainTime + 10*time.Second).Seconds())),
	}}
	worker.Labels[imageLabel] = names.Hash(image.Name)
	worker.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{pod.AddPlan(worker, runner.Plan{})}
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: meta()},
		&rbacv1.RoleBinding{
			ObjectMeta: meta(),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: agentName},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: agentName}},
		},
		worker,
	}, pod.Connect(worker, gateway)
}
