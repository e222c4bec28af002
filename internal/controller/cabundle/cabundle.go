// Package cabundle decides when the pods that are up are told of a new authority for the gateway. Each has the
// authority in an annotation, which its kubelet keeps in a file.
package cabundle

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/listwatch"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	// interval is how often the authority, which is in memory, is looked at.
	interval = 2 * time.Second
	// stragglers is how long a pod that was built with the old authority may take to be created.
	stragglers = time.Minute
)

var unfinished = client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie("status.phase!=Succeeded,status.phase!=Failed")}

// Setup has the leader go over the pods when it starts, and after each change of the authority.
func Setup(mgr manager.Manager, ours scope.Scope, gateway gatewayclient.Endpoint) error {
	if gateway.Address == "" {
		return nil
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		var (
			told    string
			againAt time.Time
		)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			authority, err := gateway.CABundle()
			same := string(authority) == told
			if err != nil || same && (againAt.IsZero() || time.Now().Before(againAt)) {
				return
			}
			if err := tell(ctx, mgr, ours, string(authority)); err != nil {
				mgr.GetLogger().Error(err, "Some pods may not know the gateway's authority")
			} else if told, againAt = string(authority), (time.Time{}); !same {
				againAt = time.Now().Add(stragglers)
			}
		}, interval)
		return nil
	}))
}

func tell(ctx context.Context, mgr manager.Manager, ours scope.Scope, authority string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{pod.GatewayCAAnnotation: authority}}})
	if err != nil {
		return err
	}
	return listwatch.ForEachMetadata(ctx, mgr.GetAPIReader(), corev1.SchemeGroupVersion.WithKind("Pod"), func(up *metav1.PartialObjectMetadata) error {
		if known := up.Annotations[pod.GatewayCAAnnotation]; known == "" || known == authority {
			return nil
		}
		return client.IgnoreNotFound(mgr.GetClient().Patch(ctx, up, client.RawPatch(types.MergePatchType, patch)))
	}, ours.List(scope.PodSelector()), unfinished)
}
