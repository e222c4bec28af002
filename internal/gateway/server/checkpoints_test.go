package server_test

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

var checkpointName = strings.Repeat("c", 32)

// startPodWithCheckpoint starts a pod that may use a run's checkpoint.
func (f *fixture) startPodWithCheckpoint(run owner) caller {
	pod := f.startSleepingPod()
	f.patch(pod, `{"metadata": {"annotations": {"windlass.dev/checkpoint": "`+run.Owner+"/"+checkpointName+`"}}}`)
	return f.asPod(pod)
}

func TestCheckpointPassesToTheNextPodAndReplacesTheOldBlob(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("train")
	first, second := f.startPodWithCheckpoint(run), f.startPodWithCheckpoint(run)
	f.Expect(first.FindCheckpoint(f.ctx, run.Scope, checkpointName)).To(BeNil())
	old := first.put(run, "epoch 1")
	f.Expect(first.ReplaceCheckpoint(f.ctx, run.Scope, checkpointName, old)).To(Succeed())
	f.Expect(second.FindCheckpoint(f.ctx, run.Scope, checkpointName)).To(HaveValue(Equal(old)))

	current := second.put(run, "epoch 2")
	for range 2 { // The second time repeats a request whose response was lost.
		f.Expect(second.ReplaceCheckpoint(f.ctx, run.Scope, checkpointName, current)).To(Succeed())
	}
	f.Expect(second.get(current)).To(Equal("epoch 2"))
	f.Expect(f.listKeys(run.folder())).NotTo(ContainElement(old.Key))

	f.delete(run.object)
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(BeEmpty())
}

func TestCheckpointIsOnlyForItsOwnPodAndThatPodsUploads(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("train")
	own, other := f.startPodWithCheckpoint(run), f.asPod(f.startSleepingPod())
	foreignBlob := other.put(run, "an output of another stage")

	isRefused := beRejectedWith(http.StatusForbidden, "only the running pod of a stage")
	f.Expect(other.ReplaceCheckpoint(f.ctx, run.Scope, checkpointName, foreignBlob)).To(isRefused)
	f.Expect(own.ReplaceCheckpoint(f.ctx, run.Scope, strings.Repeat("d", 32), own.put(run, "x"))).To(isRefused)
	f.Expect(own.ReplaceCheckpoint(f.ctx, run.Scope, checkpointName, foreignBlob)).
		To(beRejectedWith(http.StatusBadRequest, "a blob that this pod has uploaded"))
	f.Expect(own.FindCheckpoint(f.ctx, run.Scope, checkpointName)).To(BeNil())
}
