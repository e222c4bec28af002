package local

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// aggregateUserRoles fills in the rules of the ClusterRoles view, edit and admin, as Kubernetes' aggregation controller
// would. The order matters, because each of them includes the one before it.
func aggregateUserRoles(ctx context.Context, admin client.Client) error {
	for _, name := range []string{"view", "edit", "admin"} {
		var role rbacv1.ClusterRole
		if err := admin.Get(ctx, client.ObjectKey{Name: name}, &role); err != nil {
			return fmt.Errorf("getting ClusterRole %s: %w", name, err)
		}
		for _, labelSelector := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&labelSelector)
			if err != nil {
				return err
			}
			var sources rbacv1.ClusterRoleList
			if err := admin.List(ctx, &sources, client.MatchingLabelsSelector{Selector: selector}); err != nil {
				return fmt.Errorf("listing the roles that make up %s: %w", name, err)
			}
			for _, source := range sources.Items {
				role.Rules = append(role.Rules, source.Rules...)
			}
		}
		if err := admin.Update(ctx, &role); err != nil {
			return fmt.Errorf("updating ClusterRole %s: %w", name, err)
		}
	}
	return nil
}
