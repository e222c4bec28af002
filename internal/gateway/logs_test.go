package gateway_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/internal/transfer"
)

// archive has a pod's logs kept, and returns them by the names of their files, as a service account reads them.
func (s *scene) archive(run owner, pod *corev1.Pod) map[string]string {
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Place, pod.Name)).To(Succeed())
	logs, folder := map[string]string{}, run.folder()+"logs/"+pod.Name+"/"
	for _, key := range s.keys(folder) {
		logs[strings.TrimPrefix(key, folder)] = s.as(nil).curl(http.MethodGet, s.path(key)).Body
	}
	return logs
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
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Place, pod.Name)).To(refused(http.StatusForbidden, "is not a stage's"))
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Place, "Not a pod")).To(refused(http.StatusBadRequest, "not the name of a pod"))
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
	s.Expect(s.manager.ArchiveLogs(s.ctx, run.Place, pod.Name)).To(Satisfy(transfer.IsOutage))
	s.Expect(s.keys(run.folder())).To(ConsistOf(HaveSuffix("/main.log")))
	for _, gone := range []int64{http.StatusNotFound, http.StatusBadRequest} {
		code.Store(gone)
		s.Expect(s.archive(run, pod)).To(Equal(map[string]string{"main.log": "done\n"}))
	}
}
