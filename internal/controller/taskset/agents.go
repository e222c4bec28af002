package taskset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/engine/attempt"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,verbs=create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=windlass-agent;windlass-plugin,verbs=bind

// restartPause is the least time between two starts of a namespace's agent.
const restartPause = 3 * time.Second

var isAgent = predicate.NewPredicateFuncs(func(object client.Object) bool {
	return object.GetLabels()[v1alpha1.LabelComponent] == v1alpha1.ComponentAgent
})

// health is how a namespace's agent is doing.
type health struct {
	reason, message string
	recheckAt       time.Time
}

var (
	running  = health{reason: v1alpha1.ReasonAgentRunning}
	starting = health{reason: v1alpha1.ReasonAgentStarting, message: "waiting for the agent to start"}
)

func troubled(reason, detail string) health {
	return health{reason: reason, message: names.Truncate("waiting for the agent: "+detail, names.MaxMessageBytes)}
}

func waiting(wait attempt.Wait, hopeless bool) health {
	if hopeless || wait.Stuck {
		wait.Reason = v1alpha1.ReasonAgentUnavailable
	}
	return troubled(wait.Reason, wait.Message)
}

type agents struct {
	client   client.Client
	live     client.Reader
	settings AgentSettings
	plugins  *plugin.Catalog
	gateway  gatewayclient.Endpoint
}

// ensure starts or replaces, as needed, a namespace's agent for a plugin, or with none for HTTP calls.
// Its pod has a fixed name, so that a new
// one starts only when the last is gone, and the claims that it finds are those of the dead.
func (a agents) ensure(ctx context.Context, namespace, name string, now time.Time) (_ health, err error) {
	var executor *plugin.Plugin
	if name != "" {
		if executor, err = a.plugins.Find(ctx, namespace, name); errors.Is(err, plugin.ErrUnusable) {
			return troubled(v1alpha1.ReasonAgentUnavailable, err.Error()), nil
		} else if err != nil {
			return health{}, err
		}
	}
	var agent corev1.Pod
	wanted := agentPod(namespace, a.settings, executor)
	err = a.client.Get(ctx, client.ObjectKeyFromObject(wanted), &agent)
	if apierrors.IsNotFound(err) {
		return a.create(ctx, wanted, now), nil
	}
	if err != nil {
		return health{}, err
	}
	state, replace := judge(&agent, wanted, now)
	if replace {
		err = stop(ctx, a.client, &agent)
	}
	return state, err
}

func (a agents) create(ctx context.Context, worker *corev1.Pod, now time.Time) health {
	if err := pod.AddGatewayAddress(worker, a.gateway); err != nil {
		state := waiting(workload.ClassifyCreateError(err))
		state.recheckAt = now.Add(restartPause)
		return state
	}
	for _, object := range agentObjects(worker) {
		err := a.client.Create(ctx, object)
		if _, isPod := object.(*corev1.Pod); isPod && apierrors.IsAlreadyExists(err) {
			return a.existing(ctx, client.ObjectKeyFromObject(object), now)
		}
		if client.IgnoreAlreadyExists(err) != nil {
			state := waiting(workload.ClassifyCreateError(err))
			state.recheckAt = now.Add(restartPause)
			return state
		}
	}
	return starting
}

// existing explains a pod with the agent's name that the cache does not have, or not yet.
func (a agents) existing(ctx context.Context, key client.ObjectKey, now time.Time) health {
	var other corev1.Pod
	state := starting
	if a.live.Get(ctx, key, &other) == nil && (other.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentAgent || scope.InstanceOf(&other) != a.settings.Instance) {
		state = troubled(v1alpha1.ReasonAgentUnavailable, fmt.Sprintf("another pod has the name %s; delete it", key.Name))
	}
	state.recheckAt = now.Add(restartPause)
	return state
}

// judge says how an agent is doing, and whether its pod is to be replaced.
func judge(agent, wanted *corev1.Pod, now time.Time) (state health, replace bool) {
	var main corev1.ContainerState
	for _, status := range slices.Concat(agent.Status.ContainerStatuses, agent.Status.InitContainerStatuses) {
		end := status.State.Terminated
		if status.Name == agentContainer || status.Name == prepareContainer && end != nil && end.ExitCode != 0 {
			main = status.State
		}
	}
	switch wait, doom := pod.DiagnoseWait(agent); {
	case agent.DeletionTimestamp != nil:
		return starting, false
	case pod.IsTerminal(agent) || main.Terminated != nil:
		cause := cmp.Or(agent.Status.Message, agent.Status.Reason)
		if end := main.Terminated; end != nil && end.Reason == "OOMKilled" {
			cause = "it ran out of memory" // the message is the end of its log, which does not say so
		} else if end != nil {
			cause = fmt.Sprintf("%s, exit code %d: %s", end.Reason, end.ExitCode, strings.TrimSpace(end.Message))
		}
		state = troubled(v1alpha1.ReasonAgentUnavailable, "it stopped ("+cause+") and is being replaced")
		state.recheckAt = agent.CreationTimestamp.Add(restartPause)
		if !now.Before(state.recheckAt) {
			state.recheckAt, replace = time.Time{}, true
		}
		return state, replace
	case agent.Labels[versionLabel] != wanted.Labels[versionLabel]:
		return starting, true
	case main.Running != nil:
		return running, false
	case doom != nil:
		return troubled(v1alpha1.ReasonAgentUnavailable, doom.Message), false
	case wait.Reason != "":
		return waiting(wait, false), false
	}
	return starting, false
}

func stop(ctx context.Context, writer client.Writer, agent *corev1.Pod) error {
	err := writer.Delete(ctx, agent, client.Preconditions{UID: &agent.UID})
	if apierrors.IsConflict(err) { // it has been replaced already
		return nil
	}
	return client.IgnoreNotFound(err)
}
