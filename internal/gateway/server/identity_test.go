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

// makeNamespaceAgain deletes the scene's namespace with its runs, as the namespace controller would, and creates
// another of that name in a later second. It returns the UID of the deleted one.
func (s *scene) makeNamespaceAgain() string {
	earlier := s.namespaceUID
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	s.delete(namespace)
	s.Expect(admin.DeleteAllOf(s.ctx, &v1alpha1.WorkflowRun{}, client.InNamespace(s.namespace))).To(Succeed())
	s.delete(&corev1.ServiceAccount{ObjectMeta: s.meta("step")})
	s.Expect(admin.Get(s.ctx, client.ObjectKeyFromObject(namespace), namespace)).To(Succeed())
	namespace.Spec.Finalizers = nil
	s.Expect(admin.SubResource("finalize").Update(s.ctx, namespace)).To(Succeed())

	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
	s.create(namespace)
	s.namespaceUID = string(namespace.UID)
	s.Eventually(func() error {
		return admin.Create(s.ctx, &corev1.ServiceAccount{ObjectMeta: s.meta("step")})
	}).Should(Succeed())
	return earlier
}

// decide writes an administrator's decisions for the rest of the test.
func (s *scene) decide(decisions protocol.StorageDecisions) {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: protocol.DecisionsConfigMap}, Data: decisions,
	}
	s.create(configMap)
	s.t.Cleanup(func() { s.Expect(admin.Delete(context.Background(), configMap)).To(Succeed()) })
}

// restore creates a run again as a backup tool would.
func (s *scene) restore(original owner) owner {
	name := original.object.GetName()
	run := &v1alpha1.WorkflowRun{ObjectMeta: s.meta(name), Spec: original.object.(*v1alpha1.WorkflowRun).Spec}
	run.Annotations = map[string]string{v1alpha1.AnnotationStartedAs: name + "/" + string(original.object.GetUID())}
	return s.own(protocol.OwnerKindRun, run)
}

func (s *scene) leftovers() ([]protocol.Leftover, error) {
	report, err := s.reaching(cluster.Config).StorageReport(s.ctx)
	var ours []protocol.Leftover
	for _, leftover := range report.Leftovers {
		if leftover.Namespace == s.namespace {
			ours = append(ours, leftover)
		}
	}
	return ours, err
}

func TestANamespaceThatIsMadeAgainHasNothingUntilItIsHandedBack(t *testing.T) {
	s := newScene(t)
	run, log := s.finished("build")
	artifact, retained := s.manager.put(run, "artifact"), s.manager.retain(run, "retained")
	s.Expect(s.manager.PutCacheEntry(s.ctx, run.Scope, "hash", protocol.CacheEntry{MaxAge: time.Hour})).To(Succeed())
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	token, err := s.readerToken(cluster.Config, forTenMinutes(protocol.HistoryAudience(s.namespace)))
	s.Expect(err).NotTo(HaveOccurred())
	oldReader, oldAccount, records := s.holding(token), s.as(nil), "/v1/history/"+s.namespace
	s.Expect(oldReader.curl(http.MethodGet, records)).To(answered(http.StatusOK, "build"))
	s.Expect(oldAccount.get(artifact)).To(Equal("artifact"))

	reader := s.reaching(cluster.Config)
	s.Expect(reader.GetRecord(s.ctx, s.namespace, "build")).NotTo(BeNil())

	earlier := s.makeNamespaceAgain()
	next := s.run("next")
	s.Expect(s.recorded()).To(BeEmpty())
	s.Expect(reader.GetRecord(s.ctx, s.namespace, "build")).To(BeNil())
	s.Expect(reader.GetRecord(s.ctx, s.namespace, string(run.object.GetUID()))).To(BeNil())
	s.Expect(reader.ListRecords(s.ctx, history.Query{Limit: history.MaxLimit})).
		To(HaveField("Items", Not(ContainElement(HaveField("Namespace", s.namespace)))))
	s.Expect(s.keys(s.namespace + "/")).To(BeEmpty())
	s.Expect(s.log(log)).To(ContainSubstring("gone"))
	s.Expect(s.manager.tryGet(artifact)).To(refused(http.StatusNotFound, "gone"))
	s.Expect(s.as(nil).tryGet(retained)).To(refused(http.StatusNotFound, "gone"))
	s.Expect(s.manager.LookupCacheEntry(s.ctx, next.Scope, "hash", time.Hour)).To(BeNil())

	s.Expect(oldReader.curl(http.MethodGet, records)).To(answered(http.StatusUnauthorized, "older than namespace"))
	s.Expect(oldAccount.tryGet(s.manager.put(next, "the next team's"))).To(HaveField("Code", http.StatusUnauthorized))
	s.Expect(s.as(nil).curl(http.MethodGet, "/v1/storage")).To(HaveField("Code", http.StatusForbidden))
	s.Expect(s.leftovers()).
		To(ConsistOf(And(HaveField("UID", earlier), HaveField("Records", 1), HaveField("Files", 4))))

	s.decide(protocol.StorageDecisions{protocol.NamespaceDecisionKey(s.namespace, earlier): s.namespaceUID})
	s.Eventually(s.recorded).Should(ConsistOf("build Failed"))
	s.Expect(s.keys(s.namespace + "/")).To(ContainElements(log, artifact.Key, retained.Key))
	s.Expect(s.as(nil).get(artifact)).To(Equal("artifact"))
	s.Expect(s.manager.LookupCacheEntry(s.ctx, next.Scope, "hash", time.Hour)).NotTo(BeNil())
	s.Expect(s.leftovers()).To(BeEmpty())
}

func TestARestoredRunOwnsTheFilesOfItsOriginal(t *testing.T) {
	s, clock := newScene(t), clocktesting.NewFakeClock(time.Now())
	s.restart(func(_ *rest.Config, options *server.Options) { options.Clock, options.Dir = clock, t.TempDir() })
	run, lost := s.run("build"), s.run("lost")
	artifact := s.manager.put(run, "artifact")
	s.manager.put(lost, "artifact")
	earlier := s.makeNamespaceAgain()
	restored := s.restore(run)
	s.decide(protocol.StorageDecisions{protocol.NamespaceDecisionKey(s.namespace, earlier): s.namespaceUID})
	s.Eventually(s.keys).WithArguments(s.namespace + "/").Should(HaveLen(2))

	s.Eventually(func() []string {
		clock.Step(retention.GracePeriod)
		return s.keys(s.namespace + "/")
	}).Should(ConsistOf(artifact.Key))
	s.delete(restored.object)
	s.Eventually(s.keys).WithArguments(s.namespace + "/").Should(BeEmpty())
}

func TestOwnersThatGoWithTheirCRDKeepTheirFiles(t *testing.T) {
	s, clock := newScene(t), clocktesting.NewFakeClock(time.Now())
	s.restart(func(_ *rest.Config, options *server.Options) { options.Clock = clock })
	stage := s.stage("build")
	blob := s.manager.put(stage, "content")

	crd := &unstructured.Unstructured{}
	crd.SetAPIVersion("apiextensions.k8s.io/v1")
	crd.SetKind("CustomResourceDefinition")
	s.Expect(admin.Get(s.ctx, client.ObjectKey{Name: "stages.windlass.dev"}, crd)).To(Succeed())
	s.delete(crd)
	crd.SetResourceVersion("")
	s.Eventually(func() error { return admin.Create(s.ctx, crd.DeepCopy()) }).WithPolling(time.Second).Should(Succeed())

	s.Eventually(func() ([]byte, error) {
		clock.Step(server.SweepInterval)
		return os.ReadFile(s.onVolume(stage.folder() + "absent"))
	}).WithPolling(100 * time.Millisecond).ShouldNot(ContainSubstring("deleted"))
	s.Expect(s.manager.get(blob)).To(Equal("content"))
}

func TestTheFilesOfVersion010BelongToANamespaceThatIsNotYoungerThanThey(t *testing.T) {
	s := newScene(t)
	run, err := keys.ParseOwner(s.namespace, s.run("build").Owner)
	s.Expect(err).NotTo(HaveOccurred())
	ours, older := run.NewKey(keys.ManagerWriter, true), run.NewKey(keys.ManagerWriter, true)
	for key, written := range map[string]time.Time{ours: time.Now(), older: time.Now().Add(-time.Hour)} {
		file := filepath.Join(cluster.GatewayDir(), key)
		s.Expect(os.MkdirAll(filepath.Dir(file), 0o700)).To(Succeed())
		s.Expect(os.WriteFile(file, []byte("content"), 0o600)).To(Succeed())
		s.Expect(os.Chtimes(file, written, written)).To(Succeed())
	}
	status := func(key string) int { return s.manager.curl(http.MethodGet, s.path(key)).Code }
	s.Expect([]int{status(ours), status(older)}).To(Equal([]int{http.StatusOK, http.StatusNotFound}))
	s.Expect(s.keys(s.namespace + "/")).To(ConsistOf(ours))
	s.Expect(status(strings.Replace(ours, "/", "/"+s.namespaceUID+"/", 1))).To(Equal(http.StatusBadRequest))

	earlier := s.makeNamespaceAgain()
	s.Expect(s.keys(s.namespace + "/")).To(BeEmpty())
	s.Expect(s.leftovers()).To(ConsistOf(HaveField("UID", earlier), HaveField("UID", keys.UnknownNamespace)))
	s.decide(protocol.StorageDecisions{protocol.NamespaceDecisionKey(s.namespace, earlier): s.namespaceUID})
	s.Eventually(s.keys).WithArguments(s.namespace + "/").Should(ConsistOf(ours))
}
