package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/internal/local/processgroup"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

const (
	// Name is the name of the Node.
	Name = "local"

	loopback = "127.0.0.1"
	workers  = 8
)

// node is the reconciler for pods.
type node struct {
	client     client.Client
	apiReader  client.Reader
	restConfig *rest.Config
	reaper     *processgroup.Reaper
	// executable is the path of this program, which also runs as the runner and the agent.
	executable string
	// logPort is the port on which the node serves logs to the API server.
	logPort int32
	// queue is the controller's work queue. A process that ends adds its pod to it.
	queue podQueue

	mutex     sync.Mutex
	sandboxes map[types.NamespacedName]*sandbox
}

type podQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the node to a manager. Stopping the manager does not end the pods' processes: closing the reaper does,
// and also removes their files.
func Setup(ctx context.Context, mgr manager.Manager, reaper *processgroup.Reaper, identity *Identity) error {
	executable, err := os.Executable()
	if err != nil {
		return fmt.Errorf("finding this program: %w", err)
	}
	n := &node{
		client:     mgr.GetClient(),
		apiReader:  mgr.GetAPIReader(),
		restConfig: mgr.GetConfig(),
		reaper:     reaper,
		executable: executable,
		sandboxes:  map[types.NamespacedName]*sandbox{},
	}
	if err := os.Mkdir(n.podsDir(), 0o700); err != nil {
		return err
	}
	n.logPort, err = n.serveLogs(ctx, mgr, identity)
	if err != nil {
		return fmt.Errorf("serving logs: %w", err)
	}
	if err := n.registerNode(ctx, Name); err != nil {
		return err
	}
	enqueueWaitingPods := handler.EnqueueRequestsFromMapFunc(n.podsWaitingFor)
	return builder.ControllerManagedBy(mgr).Named("node").
		For(&corev1.Pod{}).
		WatchesMetadata(&corev1.ConfigMap{}, enqueueWaitingPods).
		WatchesMetadata(&corev1.Secret{}, enqueueWaitingPods).
		WatchesMetadata(&corev1.ServiceAccount{}, enqueueWaitingPods).
		WatchesRawSource(source.Func(func(_ context.Context, queue podQueue) error {
			n.queue = queue
			return nil
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(n)
}

func (n *node) podsDir() string { return filepath.Join(n.reaper.Dir, "pods") }

// registerNode creates a Node object, which tells the API server where to get the logs of that node's pods.
func (n *node) registerNode(ctx context.Context, name string) error {
	err := n.client.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: n.logPort}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
	if err != nil {
		return fmt.Errorf("creating Node %s: %w", name, err)
	}
	return nil
}

// podsWaitingFor returns the pods that may be waiting for a ConfigMap, a Secret or a ServiceAccount: those in its
// namespace that have not started yet.
func (n *node) podsWaitingFor(_ context.Context, object client.Object) (requests []reconcile.Request) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for key, podSandbox := range n.sandboxes {
		if key.Namespace == object.GetNamespace() && !podSandbox.hasStarted() {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

// Reconcile runs when a pod changes, when one of its processes ends, and at its deadlines.
func (n *node) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := n.client.Get(ctx, request.NamespacedName, &pod); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("getting the pod: %w", err)
	}
	podSandbox := n.getSandbox(request.NamespacedName)
	switch {
	case podSandbox != nil && podSandbox.uid != pod.UID:
		log.FromContext(ctx).V(2).Info("Killing the processes of a pod that is gone")
		n.setSandbox(request.NamespacedName, nil)
		n.queue.Add(request) // A new pod may have the same name.
		return reconcile.Result{}, podSandbox.discard()
	case pod.UID == "": // The pod does not exist.
		return reconcile.Result{}, nil
	case podSandbox == nil && podworkload.IsTerminal(&pod): // It had ended before this node saw it.
		return reconcile.Result{}, nil
	case pod.Spec.NodeName == "":
		return reconcile.Result{}, n.bind(ctx, &pod)
	case podSandbox == nil:
		// This node also runs the pods that ask for another node by name.
		if name := pod.Spec.NodeName; name != Name {
			if err := client.IgnoreAlreadyExists(n.registerNode(ctx, name)); err != nil {
				return reconcile.Result{}, err
			}
		}
		podSandbox = n.newSandbox(ctx, &pod)
		n.setSandbox(request.NamespacedName, podSandbox)
	}
	untilDeadline := podSandbox.sync(ctx, &pod)
	if err := podSandbox.writeStatus(ctx, &pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: untilDeadline}, n.finishDeletion(ctx, &pod, podSandbox)
}

// bind does the scheduler's work, and assigns a pod to this node.
func (n *node) bind(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return nil
	}
	log.FromContext(ctx).V(2).Info("Binding the pod to the node")
	err := n.client.SubResource("binding").Create(ctx, pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: Name},
	})
	if ignoreStale(err) != nil {
		return fmt.Errorf("binding the pod: %w", err)
	}
	return nil
}

// finishDeletion completes the graceful deletion of a pod whose processes have ended. Finalizers may still keep it.
func (n *node) finishDeletion(ctx context.Context, pod *corev1.Pod, podSandbox *sandbox) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 || !podSandbox.hasEnded() {
		return nil
	}
	log.FromContext(ctx).V(2).Info("Finishing the deletion of the pod, whose processes have ended")
	err := n.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	if ignoreStale(err) != nil {
		return fmt.Errorf("deleting the pod: %w", err)
	}
	return nil
}

// ignoreStale drops the error from a write to a pod that has changed or is gone. That event enqueues the pod again.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (n *node) getSandbox(key types.NamespacedName) *sandbox {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.sandboxes[key]
}

// setSandbox stores a pod's sandbox or, given nil, forgets it.
func (n *node) setSandbox(key types.NamespacedName, podSandbox *sandbox) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if podSandbox == nil {
		delete(n.sandboxes, key)
	} else {
		n.sandboxes[key] = podSandbox
	}
}
