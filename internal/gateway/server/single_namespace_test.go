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

// restrictToOneNamespace limits the gateway to the rights that it has with the single-namespace component,
// for the rest of the test.
func (f *fixture) restrictToOneNamespace() {
	var everywhere rbacv1.ClusterRoleBinding
	f.Expect(adminClient.Get(f.ctx, client.ObjectKey{Name: "windlass-gateway"}, &everywhere)).To(Succeed())
	subjects := everywhere.Subjects
	f.create(&rbacv1.RoleBinding{ObjectMeta: f.meta("gateway"), RoleRef: everywhere.RoleRef, Subjects: subjects})
	f.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "reviews-"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:auth-delegator"}, Subjects: subjects,
	})
	f.patch(&everywhere, `{"subjects": null}`)
	f.restart(func(_ *rest.Config, options *server.Options) { options.WatchNamespace = f.namespace })
	f.t.Cleanup(func() {
		everywhere.Subjects = subjects
		f.Expect(adminClient.Update(context.Background(), &everywhere)).To(Succeed())
	})
}

func TestAGatewayForOneNamespaceWorksWithNoRightInAnyOther(t *testing.T) {
	f := newFixture(t)
	other := newFixture(t)
	theirs := other.manager.put(other.createRun("build"), "content")
	f.restrictToOneNamespace()

	run, log := f.createFinishedRun("build")
	f.Expect(f.manager.get(f.manager.put(run, "content"))).To(Equal("content"))
	f.Eventually(f.listRecordedRuns).Should(ConsistOf("build Failed"))
	f.delete(run.object)
	f.Eventually(f.listKeys).WithArguments(run.folder()).Should(ConsistOf(log))

	f.Expect(f.manager.tryGet(theirs)).To(beRejectedWith(http.StatusNotFound, "serves only namespace "+f.namespace))
	f.Expect(f.proxyClientFor(cluster.Config).StorageReport(f.ctx)).
		To(And(HaveField("Errors", BeEmpty()), HaveField("Leftovers", BeEmpty())))
	f.Expect(other.volumePath(theirs.Key)).To(BeAnExistingFile())
}
