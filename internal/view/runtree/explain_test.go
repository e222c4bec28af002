package runtree_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

// releaseWorkflow has a stage, a nested graph that needs it, and a stage that needs that.
const releaseWorkflow = `{
	templates: [{name: deploy, stages: [{name: push, sleep: 0s}, {name: check, needs: [push], sleep: 0s}]}],
	stages: [
		{name: build, container: {image: x, script: make}},
		{name: deploy, needs: [build], uses: {template: deploy}},
		{name: announce, needs: [deploy], sleep: 0s}]}`

func addRelease(objects *runtreetest.Builder, status string) *v1alpha1.WorkflowRun {
	return objects.Run("r", `{spec: {workflow: `+releaseWorkflow+`}, status: `+status+`}`)
}

func summariesOf(explanation runtree.Explanation) []string {
	summaries := []string{explanation.Summary}
	for _, cause := range explanation.Causes {
		summaries = append(summaries, cause.Summary)
	}
	return summaries
}

func TestExplainOneStage(t *testing.T) {
	for name, test := range map[string]struct {
		runStatus, stageStatus string
		want                   []string
		wantNext               []runtree.Action
	}{
		"a failure after retries": {
			runStatus:   `{phase: Failed, reason: StageFailed}`,
			stageStatus: `{phase: Failed, attempt: 2, message: exit code 1}`,
			want:        []string{"Run r failed.", "Stage build failed after 2 attempts: exit code 1"},
			wantNext:    []runtree.Action{runtree.ActionLogs},
		},
		"a wait that the pod's events explain": {
			runStatus:   `{phase: Running}`,
			stageStatus: `{phase: Pending, attempt: 1, reason: Unschedulable, message: no node fits}`,
			want:        []string{"Run r is waiting.", "Stage build is waiting: no node fits"},
			wantNext:    []runtree.Action{runtree.ActionDescribe},
		},
		"a message that already says waiting": {
			runStatus:   `{phase: Running}`,
			stageStatus: `{phase: Pending, reason: Parallelism, message: waiting for a slot}`,
			want:        []string{"Run r is waiting.", "Stage build is waiting for a slot"},
		},
		"a cancellation whose origin is known": {
			runStatus:   `{phase: Cancelled, reason: Cancelled, message: the run was cancelled by trigger t}`,
			stageStatus: `{phase: Cancelled, reason: Cancelled, message: it was cancelled by trigger t}`,
			want: []string{
				"Run r was cancelled.", "It was cancelled by trigger t", "Stage build was cancelled by trigger t",
			},
		},
		"a cancellation whose origin is not known": {
			runStatus:   `{phase: Cancelled, reason: Cancelled, message: the run was cancelled}`,
			stageStatus: `{phase: Cancelled, reason: Cancelled, message: it was cancelled}`,
			want: []string{
				"Run r was cancelled.",
				"It was told to stop, by a user or by a trigger with `concurrency: Replace`.",
				"Stage build was cancelled.",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects := runtreetest.New(t)
			run := addRelease(objects, test.runStatus)
			objects.Stage(run, "build", `{spec: {container: {image: x}}, status: `+test.stageStatus+`}`)

			explanation := runtree.Explain(objects.Node(run, ""))

			g.Expect(summariesOf(explanation)).To(Equal(test.want))
			g.Expect(explanation.Causes[len(explanation.Causes)-1].Next).To(Equal(test.wantNext))
		})
	}
}

func TestANestedFailureIsGivenOnceWithItsPath(t *testing.T) {
	g := NewWithT(t)
	objects := runtreetest.New(t)
	const outerState = `phase: Error, reason: StageError, message: "stage push ended in error: lost"`
	run := addRelease(objects, `{`+outerState+`}`)
	objects.Stage(run, "build", `{status: {phase: Succeeded}}`)
	deploy := objects.Stage(run, "deploy", `{spec: {uses: {template: deploy}}, status: {attempt: 1, `+outerState+`}}`)
	nestedRun := objects.NestedRun(deploy, `{status: {`+outerState+`}}`)
	objects.Stage(nestedRun, "push", `{status: {phase: Error, reason: PodLost, message: lost}}`)

	explanation := runtree.Explain(objects.Node(run, ""))

	g.Expect(summariesOf(explanation)).To(HaveExactElements(
		"Run r ended in error.", "Stage deploy/push ended in error: lost"))
	g.Expect(explanation.Causes[0].Blocks).To(HaveExactElements("deploy/check"))
	g.Expect(explanation.Causes[0].Advice).To(ContainSubstring("retry"))
	g.Expect(explanation.Next).To(HaveExactElements(runtree.ActionRerun, runtree.ActionResubmit))
}

func TestALoopGivesOnlyItsMostUrgentItems(t *testing.T) {
	g := NewWithT(t)
	objects := runtreetest.New(t)
	run := addRelease(objects, `{phase: Running}`)
	objects.Stage(run, "build", `{status: {phase: Running, loop: {total: 5}, items: [
		{index: 0, phase: Running}, {index: 1, phase: Running}, {index: 2, phase: Running},
		{index: 3, phase: Succeeded}, {index: 4, phase: Failed, message: exit code 1}]}}`)

	explanation := runtree.Explain(objects.Node(run, ""))

	g.Expect(summariesOf(explanation)).To(HaveExactElements(
		"Run r is running.",
		"Item build#4 failed: exit code 1", "Item build#0 is running.", "Item build#1 is running."))
	g.Expect(explanation.More).To(Equal(1))
}

func TestAStageThatHasNotStartedNamesItsNeeds(t *testing.T) {
	objects := runtreetest.New(t)
	run := addRelease(objects, `{phase: Running}`)
	NewWithT(t).Expect(runtree.Explain(objects.Node(run, "announce")).Causes).To(
		HaveExactElements(HaveField("Summary", HaveSuffix(": it needs deploy"))))
}
