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

// archive has a pod's logs kept, and returns them by the names of their files.
func (s *scene) archive(run owner, pod *corev1.Pod) map[string]string {
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Scope, pod.Name)).To(Succeed())
	logs, folder := map[string]string{}, run.folder()+"logs/"+pod.Name+"/"
	for _, key := range s.keys(folder) {
		logs[strings.TrimPrefix(key, folder)] = s.log(key)
	}
	return logs
}

// log returns an archived log, as a user with the right to it reads it.
func (s *scene) log(key string) string {
	token, err := s.readerToken(cluster.Config, forTenMinutes(protocol.LogsAudience(s.namespace)))
	s.Expect(err).NotTo(HaveOccurred())
	return s.holding(token).curl(http.MethodGet, s.path(key)).Body
}

func TestLogsOfContainersThatHaveRunAreKept(t *testing.T) {
	s := newScene(t)
	run := s.run("build")
	pod := s.pod(corev1.PodSucceeded, shell("main", "echo done"), shell("windlass-init", "echo fetched"), shell("quiet", "true"))
	s.Expect(s.archive(run, pod)).To(Equal(map[string]string{"main.log": "done\n", "quiet.log": ""}))

	pod = s.pod(corev1.PodFailed, shell("main", "echo never"), shell("windlass-init", "echo no input; false"))
	s.Expect(s.archive(run, pod)).To(Equal(map[string]string{"windlass-init.log": "no input\n"}))

	pod = s.pod(corev1.PodSucceeded, shell("main", "printf 'unable to retrieve container logs for containerd://1'"))
	s.Expect(s.archive(run, pod)).To(BeEmpty())
}

func TestLogsOfOtherPodsAreNotKept(t *testing.T) {
	s := newScene(t)
	run, pod := s.run("build"), s.pod(corev1.PodSucceeded, shell("main", "echo private"))
	s.patch(pod, `{"metadata": {"labels": null}}`)
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Scope, pod.Name)).To(refused(http.StatusForbidden, "is not a stage's"))
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Scope, "Not a pod")).To(refused(http.StatusBadRequest, "not the name of a pod"))
	s.Expect(s.keys(run.folder())).To(BeEmpty())
}

func TestOnlyALogThatMayComeBackIsAnOutage(t *testing.T) {
	s := newScene(t)
	var code atomic.Int64
	s.restart(answering(func(request *http.Request) int {
		if request.URL.Query().Get("container") == "first" {
			return int(code.Load())
		}
		return 0
	}))
	run, pod := s.run("build"), s.pod(corev1.PodSucceeded, shell("main", "echo done"), shell("first", "echo begun"))
	code.Store(http.StatusInternalServerError)
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Scope, pod.Name)).To(Satisfy(gatewayclient.IsUnavailable))
	s.Expect(s.keys(run.folder())).To(ConsistOf(HaveSuffix("/main.log")))
	for _, gone := range []int64{http.StatusNotFound, http.StatusBadRequest} {
		code.Store(gone)
		s.Expect(s.archive(run, pod)).To(Equal(map[string]string{"main.log": "done\n"}))
	}
}

func TestTheLogOfADeletedPodIsFollowedToItsEnd(t *testing.T) {
	s, gate := newScene(t), filepath.Join(t.TempDir(), "gate")
	script := `trap "until test -e ` + gate + `; do sleep 0.02; done; echo last; exit" TERM; echo first; sleep 3600 & wait`
	run, pod := s.run("build"), s.pod(corev1.PodRunning, shell("main", script))
	s.Eventually(s.archive).WithArguments(run, pod).Should(HaveKeyWithValue("main.log", "first\n"))
	s.delete(pod)
	s.Expect(s.archive(run, pod)).To(HaveKeyWithValue("main.log", "first\n"))

	s.Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
	s.Eventually(s.log).WithArguments(run.folder() + "logs/" + pod.Name + "/main.log").Should(Equal("first\nlast\n"))
}

// grant gives a subject one right in the scene's namespace.
func (s *scene) grant(subject rbacv1.Subject, verb, group, resource string) {
	name := strings.ToLower(rand.Text())
	rule := rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: []string{verb}}
	s.create(&rbacv1.Role{ObjectMeta: s.meta(name), Rules: []rbacv1.PolicyRule{rule}})
	s.create(&rbacv1.RoleBinding{
		ObjectMeta: s.meta(name), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name}, Subjects: []rbacv1.Subject{subject},
	})
}

func TestArchivedLogsTakeTheRightToLiveOnes(t *testing.T) {
	s, other := newScene(t), newScene(t)
	run, log := s.finished("build")
	_, theirLog := other.finished("theirs")
	artifact, user, step := s.manager.put(run, "artifact"), s.viewer(), s.as(s.running())
	forLogs := forTenMinutes(protocol.LogsAudience(s.namespace))

	_, err := s.readerToken(user, forLogs)
	s.Expect(err).To(MatchError(ContainSubstring("archived logs are for those who may get pods/log in namespace")))
	for _, without := range []caller{step, s.manager} {
		s.Expect(without.curl(http.MethodGet, s.path(log))).To(answered(http.StatusForbidden, "may not get pods/log"))
	}
	s.Expect(step.curl(http.MethodGet, s.path(run.folder())).Body).
		To(And(ContainSubstring(artifact.Key), Not(ContainSubstring(log))))

	s.grant(rbacv1.Subject{Kind: "ServiceAccount", Name: "step"}, "get", "", "pods/log")
	s.Eventually(step.curl).WithArguments(http.MethodGet, s.path(log)).Should(answered(http.StatusOK, "said"))
	s.grant(rbacv1.Subject{Kind: "User", Name: s.namespace}, "get", "", "pods/log")
	var token string
	s.Eventually(func() error {
		token, err = s.readerToken(user, forLogs)
		return err
	}).Should(Succeed())
	for path, code := range map[string]int{
		s.path(log): http.StatusOK, s.path(artifact.Key): http.StatusForbidden, s.path(run.folder()): http.StatusForbidden,
		s.path(theirLog): http.StatusUnauthorized, "/v1/history/" + s.namespace: http.StatusUnauthorized,
	} {
		s.Expect(s.holding(token).curl(http.MethodGet, path).Code).To(Equal(code), path)
	}
}
