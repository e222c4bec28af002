// Package gatewaysecrets lets the gateway read the Secrets that its repositories name, and no others.
//
// RBAC can select Secrets only by name, and administrators choose the names. So this controller keeps a Role in step
// with the list of repositories. The manager's program calls Setup.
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

// RoleName is the name of the Role that lists the Secrets. It is in Windlass's namespace, bound to the gateway.
const RoleName = "windlass-gateway-buckets"

type reconciler struct {
	reader client.Reader
	writer client.Writer
}

// Setup adds the controller. The namespace is the one that Windlass is installed in.
func Setup(mgr manager.Manager, namespace string) error {
	// The manager's own cache holds only the ConfigMaps of plugins, and may not cover this namespace.
	namespaceCache, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient:        mgr.GetHTTPClient(),
		Scheme:            mgr.GetScheme(),
		Mapper:            mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{namespace: {}},
		ByObject: map[client.Object]cache.ByObject{
			&rbacv1.Role{}: {Field: fields.OneTermEqualSelector("metadata.name", RoleName)},
		},
	})
	if err != nil {
		return fmt.Errorf("watching the gateway's repositories: %w", err)
	}
	if err := mgr.Add(namespaceCache); err != nil {
		return fmt.Errorf("watching the gateway's repositories: %w", err)
	}
	enqueueRole := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: RoleName}}}
	})
	return builder.ControllerManagedBy(mgr).Named("gateway-secrets").
		WatchesRawSource(source.Kind[client.Object](namespaceCache, &corev1.ConfigMap{}, enqueueRole)).
		WatchesRawSource(source.Kind[client.Object](namespaceCache, &rbacv1.Role{}, enqueueRole)).
		Complete(&reconciler{reader: namespaceCache, writer: mgr.GetClient()})
}

// Reconcile makes the Role list the Secrets that the gateway needs.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var role rbacv1.Role
	if err := r.reader.Get(ctx, request.NamespacedName, &role); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	repositories, err := r.readConfigMap(ctx, request.Namespace, repoconfig.ConfigMap)
	if err != nil {
		return reconcile.Result{}, err
	}
	locations, err := r.readConfigMap(ctx, request.Namespace, repoconfig.LocationsConfigMap)
	if err != nil {
		return reconcile.Result{}, err
	}
	var grantedSecrets []string
	for _, rule := range role.Rules {
		grantedSecrets = append(grantedSecrets, rule.ResourceNames...)
	}
	neededSecrets := repoconfig.NeededSecrets(repositories, locations, grantedSecrets)
	if equality.Semantic.DeepEqual(role.Rules, rulesFor(neededSecrets)) {
		log.FromContext(ctx).V(2).Info("The gateway's Role is up to date", "secrets", neededSecrets)
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).Info("Changing the Secrets that the gateway may read", "secrets", neededSecrets)
	role.Rules = rulesFor(neededSecrets)
	if err := r.writer.Update(ctx, &role); err != nil {
		return reconcile.Result{}, fmt.Errorf("updating the Role %s: %w", RoleName, err)
	}
	return reconcile.Result{}, nil
}

// readConfigMap returns the data of a ConfigMap, or nil if there is no such ConfigMap.
func (r *reconciler) readConfigMap(ctx context.Context, namespace, name string) (map[string]string, error) {
	var configMap corev1.ConfigMap
	err := r.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &configMap)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", name, err)
	}
	return configMap.Data, nil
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
