package server_test

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// archiveLogs archives a pod's logs, and returns them by file name.
func (f *fixture) archiveLogs(run owner, pod *corev1.Pod) map[string]string {
	f.Expect(f.manager.ArchiveLogs(f.ctx, run.Scope, pod.Name)).To(Succeed())
	logs := map[string]string{}
	folder := run.folder() + "logs/" + pod.Name + "/"
	for _, key := range f.listKeys(folder) {
		logs[strings.TrimPrefix(key, folder)] = f.readLog(key)
	}
	return logs
}

// readLog returns an archived log, as a user with the right to it reads it.
func (f *fixture) readLog(key string) string {
	token, err := f.readerToken(cluster.Config, forTenMinutes(protocol.LogsAudience(f.namespace)))
	f.Expect(err).NotTo(HaveOccurred())
	return f.withToken(token).curl(http.MethodGet, f.path(key)).Body
}

func TestLogsOfContainersThatHaveRunAreKept(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	pod := f.startPod(corev1.PodSucceeded,
		shell("main", "echo done"), shell("windlass-init", "echo fetched"), shell("quiet", "true"))
	f.Expect(f.archiveLogs(run, pod)).To(Equal(map[string]string{"main.log": "done\n", "quiet.log": ""}))

	pod = f.startPod(corev1.PodFailed, shell("main", "echo never"), shell("windlass-init", "echo no input; false"))
	f.Expect(f.archiveLogs(run, pod)).To(Equal(map[string]string{"windlass-init.log": "no input\n"}))

	const script = "printf 'unable to retrieve container logs for containerd://1'"
	pod = f.startPod(corev1.PodSucceeded, shell("main", script))
	f.Expect(f.archiveLogs(run, pod)).To(BeEmpty())
}

func TestLogsOfOtherPodsAreNotKept(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	pod := f.startPod(corev1.PodSucceeded, shell("main", "echo private"))
	f.patch(pod, `{"metadata": {"labels": null}}`)
	f.Expect(f.manager.ArchiveLogs(f.ctx, run.Scope, pod.Name)).
		To(beRejectedWith(http.StatusForbidden, "is not a stage's"))
	f.Expect(f.manager.ArchiveLogs(f.ctx, run.Scope, "Not a pod")).
		To(beRejectedWith(http.StatusBadRequest, "not the name of a pod"))
	f.Expect(f.listKeys(run.folder())).To(BeEmpty())
}

func TestOnlyATemporaryFailureOfALogIsRetried(t *testing.T) {
	f := newFixture(t)
	var code atomic.Int64
	f.restart(interceptAPIRequests(func(request *http.Request) int {
		if request.URL.Query().Get("container") == "first" {
			return int(code.Load())
		}
		return 0
	}))
	run := f.createRun("build")
	pod := f.startPod(corev1.PodSucceeded, shell("main", "echo done"), shell("first", "echo begun"))
	code.Store(http.StatusInternalServerError)
	f.Expect(f.manager.ArchiveLogs(f.ctx, run.Scope, pod.Name)).To(Satisfy(gatewayclient.IsUnavailable))
	f.Expect(f.listKeys(run.folder())).To(ConsistOf(HaveSuffix("/main.log")))
	for _, gone := range []int64{http.StatusNotFound, http.StatusBadRequest} {
		code.Store(gone)
		f.Expect(f.archiveLogs(run, pod)).To(Equal(map[string]string{"main.log": "done\n"}))
	}
}

func TestTheLogOfADeletedPodIsFollowedToItsEnd(t *testing.T) {
	f := newFixture(t)
	gate := filepath.Join(t.TempDir(), "gate")
	script := `trap "until test -e ` + gate + `; do sleep 0.02; done; echo last; exit" TERM; ` +
		`echo first; sleep 3600 & wait`
	run := f.createRun("build")
	pod := f.startPod(corev1.PodRunning, shell("main", script))
	f.Eventually(f.archiveLogs).WithArguments(run, pod).Should(HaveKeyWithValue("main.log", "first\n"))
	f.delete(pod)
	f.Expect(f.archiveLogs(run, pod)).To(HaveKeyWithValue("main.log", "first\n"))

	f.Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
	f.Eventually(f.readLog).WithArguments(run.folder() + "logs/" + pod.Name + "/main.log").
		Should(Equal("first\nlast\n"))
}

// grant gives a subject one right in the test's namespace.
func (f *fixture) grant(subject rbacv1.Subject, verb, group, resource string) {
	name := strings.ToLower(rand.Text())
	rule := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}}
	f.create(&rbacv1.Role{ObjectMeta: f.meta(name), Rules: []rbacv1.PolicyRule{rule}})
	f.create(&rbacv1.RoleBinding{
		ObjectMeta: f.meta(name),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects:   []rbacv1.Subject{subject},
	})
}

func TestArchivedLogsTakeTheRightToLiveOnes(t *testing.T) {
	f := newFixture(t)
	other := newFixture(t)
	run, log := f.createFinishedRun("build")
	_, theirLog := other.createFinishedRun("theirs")
	artifact := f.manager.put(run, "artifact")
	user := f.createViewer()
	step := f.asPod(f.startSleepingPod())
	forLogs := forTenMinutes(protocol.LogsAudience(f.namespace))

	_, err := f.readerToken(user, forLogs)
	f.Expect(err).To(MatchError(ContainSubstring("archived logs are for those who may get pods/log in namespace")))
	for _, without := range []caller{step, f.manager} {
		f.Expect(without.curl(http.MethodGet, f.path(log))).
			To(haveResponse(http.StatusForbidden, "may not get pods/log"))
	}
	f.Expect(step.curl(http.MethodGet, f.path(run.folder())).Body).
		To(And(ContainSubstring(artifact.Key), Not(ContainSubstring(log))))

	f.grant(rbacv1.Subject{Kind: "ServiceAccount", Name: "step"}, "get", "", "pods/log")
	f.Eventually(step.curl).WithArguments(http.MethodGet, f.path(log)).Should(haveResponse(http.StatusOK, "said"))
	f.grant(rbacv1.Subject{Kind: "User", Name: f.namespace}, "get", "", "pods/log")
	var token string
	f.Eventually(func() error {
		token, err = f.readerToken(user, forLogs)
		return err
	}).Should(Succeed())
	for path, code := range map[string]int{
		f.path(log):                  http.StatusOK,
		f.path(artifact.Key):         http.StatusForbidden,
		f.path(run.folder()):         http.StatusForbidden,
		f.path(theirLog):             http.StatusUnauthorized,
		"/v1/history/" + f.namespace: http.StatusUnauthorized,
	} {
		f.Expect(f.withToken(token).curl(http.MethodGet, path).Code).To(Equal(code), path)
	}
}
