// Package cabundle tells running pods about a new certificate authority (CA) for the gateway.
//
// Each pod that talks to the gateway has the CA bundle in an annotation, which the kubelet keeps in a file. When the
// CA is replaced, the leader patches that annotation on every unfinished pod. Package manager calls Setup.
package cabundle

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	// checkInterval is how often the CA bundle is compared with the last one. That costs no request: it is in memory.
	checkInterval = 2 * time.Second
	// secondPassDelay is how long after a change the pods are checked once more. A pod that was built with the old
	// bundle may still have been on its way to the API server during the first pass.
	secondPassDelay = time.Minute
)

var unfinishedPods = fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")

// updater keeps the annotation of the pods in a scope up to date.
type updater struct {
	writer     client.Writer
	apiReader  client.Reader
	clock      clock.PassiveClock
	scope      scope.Scope
	readBundle func() ([]byte, error)

	// lastBundle is the bundle that the pods were last updated to.
	lastBundle string
	// secondPassAt is zero unless a second pass is planned.
	secondPassAt time.Time
}

// Setup makes the leader update the pods when it starts, and after each change of the CA.
func Setup(mgr manager.Manager, managed scope.Scope, gateway gatewayclient.Endpoint, clk clock.PassiveClock) error {
	if gateway.Address == "" {
		return nil
	}
	u := &updater{
		writer:     mgr.GetClient(),
		apiReader:  mgr.GetAPIReader(),
		clock:      clk,
		scope:      managed,
		readBundle: gateway.CABundle,
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(log.IntoContext(ctx, mgr.GetLogger()), u.updateIfDue, checkInterval)
		return nil
	}))
}

// updateIfDue updates the pods if the bundle has changed, or if it is time for the second pass.
func (u *updater) updateIfDue(ctx context.Context) {
	bundle, err := u.readBundle()
	if err != nil {
		return // The gateway's certificate has not been issued yet.
	}
	hasChanged := string(bundle) != u.lastBundle
	isSecondPassDue := !u.secondPassAt.IsZero() && !u.clock.Now().Before(u.secondPassAt)
	if !hasChanged && !isSecondPassDue {
		return
	}
	if err := u.updatePods(ctx, string(bundle)); err != nil {
		log.FromContext(ctx).Error(err, "Some pods may not know the gateway's authority")
		return
	}
	u.lastBundle = string(bundle)
	u.secondPassAt = time.Time{}
	if hasChanged {
		u.secondPassAt = u.clock.Now().Add(secondPassDelay)
	}
}

// updatePods patches each unfinished pod that has another bundle. It lists them from the API server.
func (u *updater) updatePods(ctx context.Context, bundle string) error {
	updatePod := func(current *metav1.PartialObjectMetadata) error {
		if podBundle := current.Annotations[pod.GatewayCAAnnotation]; podBundle == "" || podBundle == bundle {
			return nil
		}
		log.FromContext(ctx).V(2).Info("Giving a pod the gateway's new CA", "pod", client.ObjectKeyFromObject(current))
		patch := client.MergeFrom(current.DeepCopy())
		current.Annotations[pod.GatewayCAAnnotation] = bundle
		if err := u.writer.Patch(ctx, current, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("patching pod %s/%s: %w", current.Namespace, current.Name, err)
		}
		return nil
	}
	options := &client.ListOptions{
		Namespace:     u.scope.Namespace,
		LabelSelector: u.scope.Restrict(scope.PodSelector()),
		FieldSelector: unfinishedPods,
	}
	return listwatch.ForEachMetadata(ctx, u.apiReader, corev1.SchemeGroupVersion.WithKind("Pod"), updatePod, options)
}
