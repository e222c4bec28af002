// Package gatewaysecrets lets the gateway read the Secrets that its repositories name, and no others.
// RBAC selects Secrets only by name, and administrators choose the names, so the manager keeps a Role up to date.
package gatewaysecrets

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/internal/gateway/repoconfig"
)

// RoleName is the Role, in Windlass's namespace, that is bound to the gateway and lists the Secrets.
const RoleName = "windlass-gateway-buckets"

type reconciler struct {
	reader client.Reader
	writer client.Writer
}

// Setup adds the reconciler to a manager, for the installation in a namespace.
func Setup(mgr manager.Manager, namespace string) error {
	// The manager's own cache has other ConfigMaps, and may not cover this namespace.
	objects, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&rbacv1.Role{}: {Field: fields.OneTermEqualSelector("metadata.name", RoleName)},
		},
	})
	if err != nil {
		return fmt.Errorf("watching the gateway's repositories: %w", err)
	}
	if err := mgr.Add(objects); err != nil {
		return err
	}
	enqueueRole := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: RoleName}}}
	})
	return builder.ControllerManagedBy(mgr).Named("gateway-secrets").
		WatchesRawSource(source.Kind[client.Object](objects, &corev1.ConfigMap{}, enqueueRole)).
		WatchesRawSource(source.Kind[client.Object](objects, &rbacv1.Role{}, enqueueRole)).
		Complete(&reconciler{reader: objects, writer: mgr.GetClient()})
}

// Reconcile makes the Role list the Secrets that the gateway needs.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var role rbacv1.Role
	if err := r.reader.Get(ctx, request.NamespacedName, &role); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	list, err := r.data(ctx, request.Namespace, repoconfig.ConfigMap)
	if err != nil {
		return reconcile.Result{}, err
	}
	locations, err := r.data(ctx, request.Namespace, repoconfig.LocationsConfigMap)
	if err != nil {
		return reconcile.Result{}, err
	}
	var granted []string
	for _, rule := range role.Rules {
		granted = append(granted, rule.ResourceNames...)
	}
	needed := repoconfig.NeededSecrets(list, locations, granted)
	if equality.Semantic.DeepEqual(role.Rules, rulesFor(needed)) {
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).Info("Changing the Secrets that the gateway may read", "secrets", needed)
	role.Rules = rulesFor(needed)
	if err := r.writer.Update(ctx, &role); err != nil {
		return reconcile.Result{}, fmt.Errorf("updating the Role %s: %w", RoleName, err)
	}
	return reconcile.Result{}, nil
}

// data returns the data of a ConfigMap, or nil if there is no such ConfigMap.
func (r *reconciler) data(ctx context.Context, namespace, name string) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := r.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &configMap)
	return configMap.Data, client.IgnoreNotFound(err)
}

func rulesFor(secrets []string) []rbacv1.PolicyRule {
	// A rule without names would allow every Secret.
	if len(secrets) == 0 {
		return nil
	}
	return []rbacv1.PolicyRule{{
		APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: secrets, Verbs: []string{"get"},
	}}
}
