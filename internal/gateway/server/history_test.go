package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/gateway/server"
)

func (s *scene) reaching(user *rest.Config) *proxyclient.Client {
	return proxyclient.New(user, corev1client.NewForConfigOrDie(user), ownNamespace)
}

// finished returns a run that has ended just now, with a Stage and an archived log.
func (s *scene) finished(name string) (o owner, log string) {
	o = s.run(name)
	stage := &v1alpha1.Stage{ObjectMeta: s.meta(name + "-stage"), Spec: v1alpha1.StageSpec{Work: v1alpha1.Work{Sleep: "1s"}}}
	stage.Labels = map[string]string{v1alpha1.LabelRun: name}
	s.Expect(exempt.Create(s.ctx, stage)).To(Succeed())
	pod := s.pod(corev1.PodSucceeded, shell("main", "echo said"))
	s.Expect(s.manager.ArchiveLogs(s.ctx, o.Scope, pod.Name)).To(Succeed())
	s.end(o, 0, v1alpha1.PhaseFailed)
	return o, o.folder() + "logs/" + pod.Name + "/main.log"
}

func (s *scene) end(o owner, round int32, phase v1alpha1.Phase) {
	run := o.object.(*v1alpha1.WorkflowRun)
	run.Status.Phase, run.Status.FinishedAt, run.Status.Round.Number = phase, new(metav1.Now()), round
	s.Expect(exempt.Status().Update(s.ctx, run)).To(Succeed())
}

func (s *scene) confirm(o owner) error {
	run := o.object.(*v1alpha1.WorkflowRun)
	return s.manager.ConfirmRecord(s.ctx, s.namespace, run.Name, string(run.UID), protocol.FinishedRound{Number: run.Status.Round.Number, Finished: run.Status.FinishedAt.Time})
}

func (s *scene) recorded() (names []string, err error) {
	page, err := s.reaching(cluster.Config).ListRecords(s.ctx, history.Query{Filter: history.Filter{Namespace: s.namespace}})
	for i := 0; err == nil && i < len(page.Items); i++ {
		names = append(names, page.Items[i].Name+" "+string(page.Items[i].Status.Phase))
	}
	return names, err
}

func TestARunIsRecordedWithItsStagesAndAgainAfterARerun(t *testing.T) {
	s := newScene(t)
	s.run("unfinished")
	run, _ := s.finished("build")
	s.Eventually(s.recorded).Should(ConsistOf("build Failed"))
	s.Expect(s.reaching(cluster.Config).GetRecord(s.ctx, s.namespace, "build")).To(And(
		HaveField("Run.UID", run.object.GetUID()), HaveField("Stages", ConsistOf(HaveField("Name", "build-stage")))))

	s.end(run, 1, v1alpha1.PhaseSucceeded)
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	s.Expect(s.recorded()).To(ConsistOf("build Succeeded"))
	s.Expect(s.reaching(cluster.Config).GetRecord(s.ctx, s.namespace, "unfinished")).To(BeNil())
}

func TestLogsLastAsLongAsTheRecordAndArtifactsAsLongAsTheRun(t *testing.T) {
	s, clock := newScene(t), clocktesting.NewFakeClock(time.Now())
	s.restart(func(_ *rest.Config, options *server.Options) {
		options.Clock, options.History = clock, &recorder.Settings{Dir: t.TempDir(), Retention: 24 * time.Hour}
	})
	run, log := s.finished("build")
	s.manager.put(run, "artifact")
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	s.delete(run.object)
	s.Eventually(s.keys).WithArguments(run.folder()).Should(ConsistOf(log))

	clock.Step(23 * time.Hour)
	s.Consistently(s.keys).WithArguments(run.folder()).Should(ConsistOf(log))
	s.Expect(s.recorded()).To(HaveLen(1))
	s.Eventually(func() []string {
		clock.Step(time.Hour)
		return s.keys(run.folder())
	}).Should(BeEmpty())
	s.Expect(s.recorded()).To(BeEmpty())
	s.Expect(s.confirm(run)).To(Succeed(), "a run that is too old for history need not wait for it")
}

// outlasts checks that an outage of the database loses neither a run that is deleted during it, nor
// its logs, though the gateway is restarted too.
func outlasts(s *scene, settings recorder.Settings, mend func()) {
	configure := func(_ *rest.Config, options *server.Options) { options.History = &settings }
	kept, _ := s.finished("kept")
	deleted, log := s.finished("deleted")
	s.manager.put(deleted, "artifact")
	s.Eventually(filepath.Join).WithArguments(settings.Dir, "spool", string(deleted.object.GetUID())).Should(BeARegularFile())
	s.delete(deleted.object)
	s.Eventually(s.keys).WithArguments(deleted.folder()).Should(ConsistOf(log))
	s.restart(configure)
	// The first request may take a connection of the last gateway's.
	s.Eventually(s.confirm).WithArguments(kept).Should(MatchError(ContainSubstring("history's database cannot be used")))
	s.Expect(s.recorded()).Error().To(MatchError(ContainSubstring("history's database cannot be used")))

	mend()
	s.Eventually(s.recorded).Should(ContainElements("kept Failed", "deleted Failed"))
	s.Expect(s.confirm(kept)).To(Succeed())
	s.Expect(s.reaching(cluster.Config).GetRecord(s.ctx, s.namespace, "deleted")).To(HaveField("Stages", HaveLen(1)))
	s.Expect(s.keys(deleted.folder())).To(ConsistOf(log))
	s.Eventually(os.ReadDir).WithArguments(filepath.Join(settings.Dir, "spool")).Should(BeEmpty())
}

func TestAnOutageOfSQLiteLosesNothing(t *testing.T) {
	s, settings := newScene(t), recorder.Settings{Dir: t.TempDir()}
	obstacle := filepath.Join(settings.Dir, "history.db")
	s.Expect(os.Mkdir(obstacle, 0o700)).To(Succeed())
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &settings })
	outlasts(s, settings, func() { s.Expect(os.Remove(obstacle)).To(Succeed()) })
}

func TestADamagedFileInTheSpoolHoldsUpNoOther(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	s.Expect(os.Mkdir(filepath.Join(dir, "spool"), 0o700)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(dir, "spool", "0"), []byte("noise"), 0o600)).To(Succeed())
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = &recorder.Settings{Dir: dir} })
	s.finished("build")
	s.Eventually(s.recorded).Should(ConsistOf("build Failed"))
	s.Expect(filepath.Join(dir, "spool", "0.unreadable")).To(BeARegularFile())
}

func TestWithoutHistoryNoRunWaitsAndLogsGoWithTheirRun(t *testing.T) {
	s := newScene(t)
	s.restart(func(_ *rest.Config, options *server.Options) { options.History = nil })
	run, _ := s.finished("build")
	s.Expect(s.confirm(run)).To(Succeed())
	s.Expect(s.recorded()).Error().To(refused(http.StatusGone, "keeps no history"))
	s.delete(run.object)
	s.Eventually(s.keys).WithArguments(run.folder()).Should(BeEmpty())
}

// viewer returns a user who may list the scene's runs, and do nothing else.
func (s *scene) viewer() *rest.Config {
	s.create(&rbacv1.Role{ObjectMeta: s.meta("runs"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"windlass.dev"}, Resources: []string{"workflowruns"}, Verbs: []string{"list"}}}})
	s.create(&rbacv1.RoleBinding{ObjectMeta: s.meta("runs"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "runs"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: s.namespace}}})
	user, err := cluster.AddUser(s.namespace)
	s.Expect(err).NotTo(HaveOccurred())
	s.Eventually(s.readerToken).WithArguments(user, forTenMinutes(protocol.HistoryAudience(s.namespace))).ShouldNot(BeEmpty())
	return user
}

func forTenMinutes(audiences ...string) authenticationv1.TokenRequestSpec {
	return authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: new(int64(600))}
}

func (s *scene) readerToken(user *rest.Config, spec authenticationv1.TokenRequestSpec) (string, error) {
	made, err := corev1client.NewForConfigOrDie(user).ServiceAccounts(ownNamespace).CreateToken(s.ctx, protocol.ReaderAccount, &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	return made.Status.Token, err
}

func TestHistoryIsForThoseWhoMayListTheNamespacesRuns(t *testing.T) {
	s, other := newScene(t), newScene(t)
	run, log := s.finished("ours")
	theirs, theirLog := other.finished("theirs")
	artifact, user, ours := s.manager.put(run, "artifact"), s.viewer(), protocol.HistoryAudience(s.namespace)
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	s.Eventually(other.confirm).WithArguments(theirs).Should(Succeed())

	for words, spec := range map[string]authenticationv1.TokenRequestSpec{
		"may list workflowruns in namespace " + other.namespace: forTenMinutes(protocol.HistoryAudience(other.namespace)),
		"may list workflowruns in all namespaces":               forTenMinutes(protocol.HistoryAudience("")),
		"has the one audience":                                  forTenMinutes(ours, protocol.HistoryAudience(other.namespace)),
		"the one audience windlass":                             forTenMinutes(),
		"audience windlass-history:NAMESPACE":                   forTenMinutes(protocol.Audience),
		"lasts ten minutes":                                     {Audiences: []string{ours}},
	} {
		_, err := s.readerToken(user, spec)
		s.Expect(err).To(MatchError(ContainSubstring(words)))
	}

	token, err := s.readerToken(user, forTenMinutes(ours))
	s.Expect(err).NotTo(HaveOccurred())
	for path, code := range map[string]int{
		"/v1/history/" + s.namespace: http.StatusOK, "/v1/history/" + s.namespace + "/ours": http.StatusOK, s.path(log): http.StatusUnauthorized,
		"/v1/history/" + s.namespace + "?limit=1001": http.StatusBadRequest, s.path(artifact.Key): http.StatusUnauthorized,
		fmt.Sprint("/v1/history/", s.namespace, "/", theirs.object.GetUID()): http.StatusNotFound,
		"/v1/history": http.StatusUnauthorized, "/v1/history/" + other.namespace: http.StatusUnauthorized, s.path(theirLog): http.StatusUnauthorized,
	} {
		s.Expect(s.holding(token).curl(http.MethodGet, path).Code).To(Equal(code), path)
	}
	s.Expect(s.holding(token).tryPut(run)).To(refused(http.StatusForbidden, "only for its own service accounts"))
	for _, audience := range []string{protocol.Audience, ours} {
		s.Expect(s.holding(s.token(nil, audience)).curl(http.MethodGet, "/v1/history/"+s.namespace).Code).To(BeElementOf(http.StatusForbidden, http.StatusUnauthorized))
	}
}

func TestHistoryIsClosedWhileThePolicyIsNotInForce(t *testing.T) {
	s := newScene(t)
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: protocol.ReaderAccount}}
	s.patch(binding, `{"spec": {"validationActions": ["Audit"]}}`)
	s.Eventually(s.readerToken).WithArguments(cluster.Config, forTenMinutes()).ShouldNot(BeEmpty())
	defer func() {
		s.Expect(admin.Patch(s.ctx, binding, client.RawPatch(client.Merge.Type(), []byte(`{"spec": {"validationActions": ["Deny"]}}`)))).To(Succeed())
		s.Eventually(func() error { _, err := s.recorded(); return err }).Should(Succeed())
	}()
	s.restart(func(*rest.Config, *server.Options) {}) // it remembers the policy for a while
	s.Expect(s.recorded()).Error().To(refused(http.StatusFailedDependency, "is not in force"))
}
