package gatewaysecrets

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestTheRoleFollowsTheRepositories(t *testing.T) {
	for repositories, want := range map[string][]rbacv1.PolicyRule{
		`[{name: a, namespaces: ["*"], s3: {bucket: b, secretRef: {name: new}}}]`: rulesFor([]string{"new"}),
		`[{name: a, namespaces: ["*"], s3: {bucket: b}}]`:                         nil,
		`[{unreadable`: rulesFor([]string{"old"}),
	} {
		role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: RoleName}, Rules: rulesFor([]string{"old"})}
		cluster := kubetest.NewClient(role, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: repoconfig.ConfigMap},
			Data:       map[string]string{repoconfig.ConfigKey: repositories},
		})
		kubetest.Reconcile(t, &reconciler{reader: cluster, writer: cluster}, role)
		NewWithT(t).Expect(kubetest.Reload(t, cluster, role).Rules).To(Equal(want), repositories)
	}
}
