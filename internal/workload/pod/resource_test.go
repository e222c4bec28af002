package pod

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/test/literal"
)

func TestTheResourcePodRunsTheAgentsProgram(t *testing.T) {
	NewWithT(t).Expect(resourceContainer(Image{}).Command).To(Equal([]string{"/" + agent.Program}))
}

func TestAnOwnedObjectBelongsToTheRunOrTheWholeStage(t *testing.T) {
	const ownedByLoop = "metadata: {name: shard, ownerReferences: [{name: loop, controller: true}]}"
	for stageYAML, want := range map[string]string{
		`{metadata: {name: alone}}`:                              "Stage alone",
		`{metadata: {name: s}, spec: {origin: {root: nightly}}}`: "WorkflowRun nightly",
		`{` + ownedByLoop + `, spec: {origin: {shard: {}}}}`:     "Stage loop",
	} {
		stage := literal.Decode[v1alpha1.Stage](t, stageYAML)
		owner := resourceOwner(attempt.Launch{Stage: stage, Spec: &stage.Spec})
		NewWithT(t).Expect(owner.Kind+" "+owner.Name).To(Equal(want), stageYAML)
	}
}
