package cli_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

func TestUninstallLetsTheFinalizersDrainFirst(t *testing.T) {
	skipIfShort(t)
	g, ctx := NewWithT(t), t.Context()
	cluster, err := local.Start(ctx, local.Options{Notices: os.Stderr})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(Succeed()) })
	admin, err := client.New(cluster.Config, client.Options{Scheme: manager.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	pods := func() ([]corev1.Pod, error) {
		var list corev1.PodList
		err := admin.List(ctx, &list, client.HasLabels{v1alpha1.LabelStage})
		return list.Items, err
	}
	kubeconfig := "--kubeconfig=" + file(t, "kubeconfig", string(cluster.KubeConfig))
	ends := func(code int, words string) OmegaMatcher {
		return And(HaveField("Code", code), HaveField("Err", ContainSubstring(words)))
	}
	start(t, inline("name: long", scripted("exec sleep 3600")), "run", kubeconfig, "-")
	g.Eventually(pods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))

	g.Expect(windlass(t, "", "uninstall", kubeconfig)).To(ends(2, "would delete 1 WorkflowRun, 1 Stage, 1 Pod"))
	g.Expect(windlass(t, "", "uninstall", kubeconfig, "--yes", "-n", "default")).To(ends(2, "every namespace"))
	g.Expect(pods()).To(ConsistOf(HaveField("DeletionTimestamp", BeNil())))

	cluster.StopManager()
	g.Expect(windlass(t, "", "uninstall", kubeconfig, "--yes", "--timeout=2s")).
		To(ends(1, "1 Stage, 1 Pod. Windlass stays installed"))
	g.Expect(cluster.StartManager()).To(Succeed())

	g.Expect(windlass(t, "", "uninstall", kubeconfig, "--yes")).To(ends(0, "Windlass is uninstalled"))
	g.Expect(pods()).To(BeEmpty())
	var roles rbacv1.ClusterRoleList
	g.Expect(admin.List(ctx, &roles)).To(Succeed())
	g.Expect(roles.Items).NotTo(ContainElement(HaveField("Name", HavePrefix("windlass"))))
	g.Eventually(func() error { return admin.List(ctx, &v1alpha1.StageList{}) }).ShouldNot(Succeed())
}
