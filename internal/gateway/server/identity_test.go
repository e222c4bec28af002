package server_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/retention"
	"windlass.dev/windlass/internal/gateway/server"
)

// recreateNamespace deletes the test's namespace with its runs, as the namespace controller would, and creates
// another of that name in a later second. It returns the UID of the deleted one.
func (f *fixture) recreateNamespace() string {
	earlier := f.namespaceUID
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}}
	f.delete(namespace)
	f.Expect(adminClient.DeleteAllOf(f.ctx, &v1alpha1.WorkflowRun{}, client.InNamespace(f.namespace))).To(Succeed())
	f.delete(&corev1.ServiceAccount{ObjectMeta: f.meta("step")})
	f.Expect(adminClient.Get(f.ctx, client.ObjectKeyFromObject(namespace), namespace)).To(Succeed())
	namespace.Spec.Finalizers = nil
	f.Expect(adminClient.SubResource("finalize").Update(f.ctx, namespace)).To(Succeed())

	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}}
	f.create(namespace)
	f.namespaceUID = string(namespace.UID)
	f.Eventually(func() error {
		return adminClient.Create(f.ctx, &corev1.ServiceAccount{ObjectMeta: f.meta("step")})
	}).Should(Succeed())
	return earlier
}

// writeDecisions writes an administrator's decisions for the rest of the test.
func (f *fixture) writeDecisions(decisions protocol.StorageDecisions) {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: protocol.DecisionsConfigMap}, Data: decisions,
	}
	f.create(configMap)
	f.t.Cleanup(func() { f.Expect(adminClient.Delete(context.Background(), configMap)).To(Succeed()) })
}

// restore creates a run again as a backup tool would.
func (f *fixture) restore(original owner) owner {
	name := original.object.GetName()
	run := &v1alpha1.WorkflowRun{ObjectMeta: f.meta(name), Spec: original.object.(*v1alpha1.WorkflowRun).Spec}
	run.Annotations = map[string]string{v1alpha1.AnnotationStartedAs: name + "/" + string(original.object.GetUID())}
	return f.createOwner(protocol.OwnerKindRun, run)
}

func (f *fixture) leftovers() ([]protocol.Leftover, error) {
	report, err := f.proxyClientFor(cluster.Config).StorageReport(f.ctx)
	var ours []protocol.Leftover
	for _, leftover := range report.Leftovers {
		if leftover.Namespace == f.namespace {
			ours = append(ours, leftover)
		}
	}
	return ours, err
}

func TestANamespaceThatIsMadeAgainHasNothingUntilItIsHandedBack(t *testing.T) {
	f := newFixture(t)
	run, log := f.createFinishedRun("build")
	artifact := f.manager.put(run, "artifact")
	retained := f.manager.retain(run, "retained")
	f.Expect(f.manager.PutCacheEntry(f.ctx, run.Scope, "hash", protocol.CacheEntry{MaxAge: time.Hour})).To(Succeed())
	f.Eventually(f.confirm).WithArguments(run).Should(Succeed())
	token, err := f.readerToken(cluster.Config, forTenMinutes(protocol.HistoryAudience(f.namespace)))
	f.Expect(err).NotTo(HaveOccurred())
	oldReader := f.withToken(token)
	oldAccount := f.asPod(nil)
	records := "/v1/history/" + f.namespace
	f.Expect(oldReader.curl(http.MethodGet, records)).To(haveResponse(http.StatusOK, "build"))
	f.Expect(oldAccount.get(artifact)).To(Equal("artifact"))

	reader := f.proxyClientFor(cluster.Config)
	f.Expect(reader.GetRecord(f.ctx, f.namespace, "build")).NotTo(BeNil())

	earlier := f.recreateNamespace()
	next := f.createRun("next")
	f.Expect(f.listRecordedRuns()).To(BeEmpty())
	f.Expect(reader.GetRecord(f.ctx, f.namespace, "build")).To(BeNil())
	f.Expect(reader.GetRecord(f.ctx, f.namespace, string(run.object.GetUID()))).To(BeNil())
	f.Expect(reader.ListRecords(f.ctx, history.Query{Limit: history.MaxLimit})).
		To(HaveField("Items", Not(ContainElement(HaveField("Namespace", f.namespace)))))
	f.Expect(f.listKeys(f.namespace + "/")).To(BeEmpty())
	f.Expect(f.readLog(log)).To(ContainSubstring("gone"))
	f.Expect(f.manager.tryGet(artifact)).To(beRejectedWith(http.StatusNotFound, "gone"))
	f.Expect(f.asPod(nil).tryGet(retained)).To(beRejectedWith(http.StatusNotFound, "gone"))
	f.Expect(f.manager.LookupCacheEntry(f.ctx, next.Scope, "hash", time.Hour)).To(BeNil())

	f.Expect(oldReader.curl(http.MethodGet, records)).To(haveResponse(http.StatusUnauthorized, "older than namespace"))
	f.Expect(oldAccount.tryGet(f.manager.put(next, "the next team's"))).To(HaveField("Code", http.StatusUnauthorized))
	f.Expect(f.asPod(nil).curl(http.MethodGet, "/v1/storage")).To(HaveField("Code", http.StatusForbidden))
	f.Expect(f.leftovers()).
		To(ConsistOf(And(HaveField("UID", earlier), HaveField("Records", 1), HaveField("Files", 4))))

	f.writeDecisions(protocol.StorageDecisions{protocol.NamespaceDecisionKey(f.namespace, earlier): f.namespaceUID})
	f.Eventually(f.listRecordedRuns).Should(ConsistOf("build Failed"))
	f.Expect(f.listKeys(f.namespace + "/")).To(ContainElements(log, artifact.Key, retained.Key))
	f.Expect(f.asPod(nil).get(artifact)).To(Equal("artifact"))
	f.Expect(f.manager.LookupCacheEntry(f.ctx, next.Scope, "hash", time.Hour)).NotTo(BeNil())
	f.Expect(f.leftovers()).To(BeEmpty())
}

func TestARestoredRunOwnsTheFilesOfItsOriginal(t *testing.T) {
	f := newFixture(t)
	clock := clocktesting.NewFakeClock(time.Now())
	f.restart(func(_ *rest.Config, options *server.Options) { options.Clock, options.Dir = clock, t.TempDir() })
	run := f.createRun("build")
	lost := f.createRun("lost")
	artifact := f.manager.put(run, "artifact")
	f.manager.put(lost, "artifact")
	earlier := f.recreateNamespace()
	restored := f.restore(run)
	f.writeDecisions(protocol.StorageDecisions{protocol.NamespaceDecisionKey(f.namespace, earlier): f.namespaceUID})
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(HaveLen(2))

	f.Eventually(func() []string {
		clock.Step(retention.GracePeriod)
		return f.listKeys(f.namespace + "/")
	}).Should(ConsistOf(artifact.Key))
	f.delete(restored.object)
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(BeEmpty())
}

func TestOwnersThatGoWithTheirCRDKeepTheirFiles(t *testing.T) {
	f := newFixture(t)
	clock := clocktesting.NewFakeClock(time.Now())
	f.restart(func(_ *rest.Config, options *server.Options) { options.Clock = clock })
	stage := f.createStage("build")
	blob := f.manager.put(stage, "content")

	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	f.Expect(adminClient.Get(f.ctx, client.ObjectKey{Name: "stages.windlass.dev"}, crd)).To(Succeed())
	f.delete(crd)
	crd.SetResourceVersion("")
	f.Eventually(func() error { return adminClient.Create(f.ctx, crd.DeepCopy()) }).
		WithPolling(time.Second).Should(Succeed())

	f.Eventually(func() ([]byte, error) {
		clock.Step(server.SweepInterval)
		return os.ReadFile(f.volumePath(stage.folder() + "absent"))
	}).WithPolling(100 * time.Millisecond).ShouldNot(ContainSubstring("deleted"))
	f.Expect(f.manager.get(blob)).To(Equal("content"))
}

func TestTheFilesOfVersion010BelongToANamespaceThatIsNotYoungerThanThey(t *testing.T) {
	f := newFixture(t)
	run, err := keys.ParseOwner(f.namespace, f.createRun("build").Owner)
	f.Expect(err).NotTo(HaveOccurred())
	ours := run.NewKey(keys.ManagerWriter, true)
	older := run.NewKey(keys.ManagerWriter, true)
	for key, written := range map[string]time.Time{ours: time.Now(), older: time.Now().Add(-time.Hour)} {
		file := filepath.Join(cluster.GatewayDir(), key)
		f.Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		f.Expect(os.WriteFile(file, []byte("content"), 0o600)).To(Succeed())
		f.Expect(os.Chtimes(file, written, written)).To(Succeed())
	}
	status := func(key string) int { return f.manager.curl(http.MethodGet, f.path(key)).Code }
	f.Expect([]int{status(ours), status(older)}).To(Equal([]int{http.StatusOK, http.StatusNotFound}))
	f.Expect(f.listKeys(f.namespace + "/")).To(ConsistOf(ours))
	f.Expect(status(strings.Replace(ours, "/", "/"+f.namespaceUID+"/", 1))).To(Equal(http.StatusBadRequest))

	earlier := f.recreateNamespace()
	f.Expect(f.listKeys(f.namespace + "/")).To(BeEmpty())
	f.Expect(f.leftovers()).To(ConsistOf(HaveField("UID", earlier), HaveField("UID", keys.UnknownNamespace)))
	f.writeDecisions(protocol.StorageDecisions{protocol.NamespaceDecisionKey(f.namespace, earlier): f.namespaceUID})
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(ConsistOf(ours))
}
