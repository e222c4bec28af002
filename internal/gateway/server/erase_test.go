package server_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func TestHistoryIsDeletedForGoodByThoseWhoMayDeleteRuns(t *testing.T) {
	s := newScene(t)
	run, _ := s.finished("build")
	object, artifact := run.object.(*v1alpha1.WorkflowRun), s.manager.put(run, "artifact")
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	s.end(run, 1, v1alpha1.PhaseSucceeded)
	s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	viewer := s.viewer()
	user := s.reaching(viewer)
	s.Expect(user.ListRounds(s.ctx, s.namespace, "build")).To(HaveLen(2))

	s.Expect(user.EraseRecord(s.ctx, object)).To(MatchError(ContainSubstring("for those who may delete workflowruns")))
	forReading, err := s.readerToken(viewer, forTenMinutes(protocol.HistoryAudience(s.namespace)))
	s.Expect(err).NotTo(HaveOccurred())
	for _, without := range []caller{s.holding(forReading), s.as(nil), s.manager} {
		s.Expect(without.EraseRecord(s.ctx, s.namespace, "build", string(object.UID))).
			To(HaveField("Code", BeElementOf(http.StatusUnauthorized, http.StatusForbidden)))
	}
	s.Expect(s.recorded()).To(HaveLen(1))

	s.grant(rbacv1.Subject{Kind: "User", Name: s.namespace}, "delete", "windlass.dev", "workflowruns")
	s.Eventually(user.EraseRecord).WithArguments(s.ctx, object).Should(Succeed())
	s.Expect(user.GetRoundRecord(s.ctx, s.namespace, "build", 0)).To(BeNil())

	s.Expect(s.archive(run, s.pod(corev1.PodSucceeded, shell("main", "echo late")))).To(BeEmpty())
	s.end(run, 2, v1alpha1.PhaseFailed)
	s.Expect(s.confirm(run)).To(Succeed(), "the run need not wait for a record")
	s.Expect(s.recorded()).To(BeEmpty())
	s.Expect(s.keys(run.folder())).To(ConsistOf(artifact.Key))
}

func TestTheRightToDeleteHistoryEndsAtItsNamespace(t *testing.T) {
	s, other := newScene(t), newScene(t)
	theirs, log := other.finished("build")
	other.Eventually(other.confirm).WithArguments(theirs).Should(Succeed())
	namesake := theirs.object.(*v1alpha1.WorkflowRun).DeepCopy()
	namesake.Namespace = s.namespace
	s.Expect(s.reaching(cluster.Config).EraseRecord(s.ctx, namesake)).To(Succeed())

	other.end(theirs, 1, v1alpha1.PhaseSucceeded)
	other.Eventually(other.recorded).Should(ConsistOf("build Succeeded"))
	other.Expect(other.reaching(cluster.Config).ListRounds(s.ctx, other.namespace, "build")).To(HaveLen(2))
	other.Expect(other.log(log)).To(Equal("said\n"))
}
