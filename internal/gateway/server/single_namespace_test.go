package server_test

import (
	"context"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/server"
)

// confine gives the gateway the rights that the component single-namespace leaves it, for the rest of the test.
func (s *scene) confine() {
	var everywhere rbacv1.ClusterRoleBinding
	s.Expect(admin.Get(s.ctx, client.ObjectKey{Name: "windlass-gateway"}, &everywhere)).To(Succeed())
	subjects := everywhere.Subjects
	s.create(&rbacv1.RoleBinding{ObjectMeta: s.meta("gateway"), RoleRef: everywhere.RoleRef, Subjects: subjects})
	s.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "reviews-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:auth-delegator"}, Subjects: subjects,
	})
	s.patch(&everywhere, `{"subjects": null}`)
	s.restart(func(_ *rest.Config, options *server.Options) { options.WatchNamespace = s.namespace })
	s.t.Cleanup(func() {
		everywhere.Subjects = subjects
		s.Expect(admin.Update(context.Background(), &everywhere)).To(Succeed())
	})
}

func TestAGatewayForOneNamespaceWorksWithNoRightInAnyOther(t *testing.T) {
	s, other := newScene(t), newScene(t)
	theirs := other.manager.put(other.run("build"), "content")
	s.confine()

	run, log := s.finished("build")
	s.Expect(s.manager.get(s.manager.put(run, "content"))).To(Equal("content"))
	s.Eventually(s.recorded).Should(ConsistOf("build Failed"))
	s.delete(run.object)
	s.Eventually(s.keys).WithArguments(run.folder()).Should(ConsistOf(log))

	s.Expect(s.manager.tryGet(theirs)).To(refused(http.StatusNotFound, "serves only namespace "+s.namespace))
	s.Expect(s.reaching(cluster.Config).StorageReport(s.ctx)).
		To(And(HaveField("Errors", BeEmpty()), HaveField("Leftovers", BeEmpty())))
	s.Expect(other.onVolume(theirs.Key)).To(BeAnExistingFile())
}
