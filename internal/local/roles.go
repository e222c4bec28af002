package local

import (
	"context"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// fillUserRoles gives view, edit and admin their rules, which in a cluster a controller gathers from
// other roles. Each includes the one before it.
func fillUserRoles(ctx context.Context, admin client.Client) error {
	for _, name := range []string{"view", "edit", "admin"} {
		var role rbacv1.ClusterRole
		if err := admin.Get(ctx, client.ObjectKey{Name: name}, &role); err != nil {
			return err
		}
		for _, written := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&written)
			if err != nil {
				return err
			}
			var parts rbacv1.ClusterRoleList
			if err := admin.List(ctx, &parts, client.MatchingLabelsSelector{Selector: selector}); err != nil {
				return err
			}
			for _, part := range parts.Items {
				role.Rules = append(role.Rules, part.Rules...)
			}
		}
		if err := admin.Update(ctx, &role); err != nil {
			return err
		}
	}
	return nil
}
