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
	f := newFixture(t)
	run, _ := f.createFinishedRun("build")
	object := run.object.(*v1alpha1.WorkflowRun)
	artifact := f.manager.put(run, "artifact")
	f.Eventually(f.confirm).WithArguments(run).Should(Succeed())
	f.endRound(run, 1, v1alpha1.PhaseSucceeded)
	f.Eventually(f.confirm).WithArguments(run).Should(Succeed())
	viewer := f.createViewer()
	user := f.proxyClientFor(viewer)
	f.Expect(user.ListRounds(f.ctx, f.namespace, "build")).To(HaveLen(2))

	f.Expect(user.EraseRecord(f.ctx, object)).To(MatchError(ContainSubstring("for those who may delete workflowruns")))
	forReading, err := f.readerToken(viewer, forTenMinutes(protocol.HistoryAudience(f.namespace)))
	f.Expect(err).NotTo(HaveOccurred())
	for _, without := range []caller{f.withToken(forReading), f.asPod(nil), f.manager} {
		f.Expect(without.EraseRecord(f.ctx, f.namespace, "build", string(object.UID))).
			To(HaveField("Code", BeElementOf(http.StatusUnauthorized, http.StatusForbidden)))
	}
	f.Expect(f.listRecordedRuns()).To(HaveLen(1))

	f.grant(rbacv1.Subject{Kind: "User", Name: f.namespace}, "delete", "windlass.dev", "workflowruns")
	f.Eventually(user.EraseRecord).WithArguments(f.ctx, object).Should(Succeed())
	f.Expect(user.GetRoundRecord(f.ctx, f.namespace, "build", 0)).To(BeNil())

	f.Expect(f.archiveLogs(run, f.startPod(corev1.PodSucceeded, shell("main", "echo late")))).To(BeEmpty())
	f.endRound(run, 2, v1alpha1.PhaseFailed)
	f.Expect(f.confirm(run)).To(Succeed(), "the run need not wait for a record")
	f.Expect(f.listRecordedRuns()).To(BeEmpty())
	f.Expect(f.listKeys(run.folder())).To(ConsistOf(artifact.Key))
}

func TestTheRightToDeleteHistoryEndsAtItsNamespace(t *testing.T) {
	f := newFixture(t)
	other := newFixture(t)
	theirs, log := other.createFinishedRun("build")
	other.Eventually(other.confirm).WithArguments(theirs).Should(Succeed())
	namesake := theirs.object.(*v1alpha1.WorkflowRun).DeepCopy()
	namesake.Namespace = f.namespace
	f.Expect(f.proxyClientFor(cluster.Config).EraseRecord(f.ctx, namesake)).To(Succeed())

	other.endRound(theirs, 1, v1alpha1.PhaseSucceeded)
	other.Eventually(other.listRecordedRuns).Should(ConsistOf("build Succeeded"))
	other.Expect(other.proxyClientFor(cluster.Config).ListRounds(f.ctx, other.namespace, "build")).To(HaveLen(2))
	other.Expect(other.readLog(log)).To(Equal("said\n"))
}
