// Package node stands in for a scheduler and a kubelet. It takes every pod, runs its containers as
// processes of this machine, and reports on them as a kubelet would. It decides what can be run that
// way, and refuses the rest by name. It is not a container runtime: images, resources, scheduling
// and security contexts are ignored, and a process sees the machine's own files.
package node

import (
	"context"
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
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/internal/local/processgroup"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

const (
	// Name is the name of the Node.
	Name = "local"

	address = "127.0.0.1"
	workers = 8
)

type node struct {
	client client.Client
	// live reads from the API server, not from the cache.
	live   client.Reader
	server *rest.Config
	tether *processgroup.Reaper
	// self is this executable.
	self string
	// port is where it serves logs.
	port  int32
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]

	mutex sync.Mutex
	pods  map[types.NamespacedName]*sandbox
}

// Setup adds the node to a manager. Its processes and files are tied to tether, which is what ends
// those that are left when the manager stops.
func Setup(ctx context.Context, mgr manager.Manager, tether *processgroup.Reaper, identity *Identity) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	n := &node{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), server: mgr.GetConfig(),
		tether: tether, self: self, pods: map[types.NamespacedName]*sandbox{},
	}
	if err := os.Mkdir(n.podsDir(), 0o700); err != nil {
		return err
	}
	if n.port, err = n.serveLogs(ctx, mgr, identity); err != nil {
		return err
	}
	if err := n.register(ctx, Name); err != nil {
		return err
	}
	waiters := handler.EnqueueRequestsFromMapFunc(n.waiters)
	return builder.ControllerManagedBy(mgr).Named("node").
		For(&corev1.Pod{}).
		WatchesMetadata(&corev1.ConfigMap{}, waiters).
		WatchesMetadata(&corev1.Secret{}, waiters).
		WatchesMetadata(&corev1.ServiceAccount{}, waiters).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			n.queue = queue
			return nil
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(n)
}

func (n *node) podsDir() string { return filepath.Join(n.tether.Dir, "pods") }

// register creates a Node, from which the API server learns where to ask for logs.
func (n *node) register(ctx context.Context, name string) error {
	return n.client.Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: n.port}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	})
}

// waiters returns the pods that may be waiting for an object.
func (n *node) waiters(_ context.Context, object client.Object) (requests []reconcile.Request) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for key, box := range n.pods {
		if key.Namespace == object.GetNamespace() && !box.launched() {
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
	}
	return requests
}

// Reconcile runs when a pod changes, when one of its processes ends, and at its deadlines.
func (n *node) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var pod corev1.Pod
	if err := n.client.Get(ctx, request.NamespacedName, &pod); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	box := n.sandbox(request.NamespacedName)
	if box != nil && box.uid != pod.UID {
		n.setSandbox(request.NamespacedName, nil)
		n.queue.Add(request) // another pod may have taken the name
		return reconcile.Result{}, box.discard()
	}
	switch {
	case pod.UID == "", box == nil && podworkload.IsTerminal(&pod): // it is gone, or ended before it came here
		return reconcile.Result{}, nil
	case pod.Spec.NodeName == "":
		return reconcile.Result{}, n.bind(ctx, &pod)
	case box == nil:
		if name := pod.Spec.NodeName; name != Name { // it stands in for whichever node a pod asks for
			if err := client.IgnoreAlreadyExists(n.register(ctx, name)); err != nil {
				return reconcile.Result{}, err
			}
		}
		box = n.newSandbox(&pod)
		n.setSandbox(request.NamespacedName, box)
	}
	next := box.advance(ctx, &pod)
	if err := box.report(ctx, &pod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: next}, n.release(ctx, &pod, box)
}

func (n *node) bind(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return nil
	}
	return ignoreStale(n.client.SubResource("binding").Create(ctx, pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: Name},
	}))
}

// release completes the graceful deletion of a pod that has ended. Finalizers may still hold it.
func (n *node) release(ctx context.Context, pod *corev1.Pod, box *sandbox) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 || !box.ended() {
		return nil
	}
	return ignoreStale(n.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
}

// ignoreStale drops the error of a write to a pod that has changed, since an event is on its way.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (n *node) sandbox(key types.NamespacedName) *sandbox {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.pods[key]
}

func (n *node) setSandbox(key types.NamespacedName, box *sandbox) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if box == nil {
		delete(n.pods, key)
	} else {
		n.pods[key] = box
	}
}
