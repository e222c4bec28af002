package runtree_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

func TestDescribeWorkflowChanges(t *testing.T) {
	const (
		main      = `{stages: [{name: s, uses: {workflow: lib}}]}`
		triggered = `{stages: [{name: s, uses: {workflow: lib}}], triggers: [{name: t, cron: {schedules: ["@daily"]}}]}`
		library   = `{stages: [{name: s, sleep: 1s}]}`
		edited    = `{stages: [{name: s, sleep: 2s}]}`
	)
	for name, test := range map[string]struct {
		// stored holds the specs of the Workflows that the cluster has now.
		stored    map[string]string
		changeRun func(*v1alpha1.WorkflowRun)
		want      string
	}{
		"nothing has changed":           {stored: map[string]string{"w": main, "lib": library}},
		"only a trigger has been added": {stored: map[string]string{"w": triggered, "lib": library}},
		"the Workflow has changed": {
			stored: map[string]string{"w": edited, "lib": library},
			want:   "Workflow w has changed since the run began. The run follows the definition",
		},
		"a Workflow that it uses has changed": {
			stored: map[string]string{"w": main, "lib": edited},
			want:   "Workflow lib has changed since the run began.",
		},
		"the Workflow has been deleted": {
			stored: map[string]string{"lib": library},
			want:   "Workflow w has been deleted since the run began.",
		},
		"the run has succeeded": {
			stored:    map[string]string{"w": edited},
			changeRun: func(run *v1alpha1.WorkflowRun) { run.Status.Phase = v1alpha1.PhaseSucceeded },
		},
		"the run brought its own version": {
			stored:    map[string]string{"w": main, "lib": edited},
			changeRun: func(run *v1alpha1.WorkflowRun) { run.Spec.Definitions = run.Status.Frozen.Used },
		},
		"a rerun would read the Workflow again": {
			stored:    map[string]string{"w": edited},
			changeRun: func(run *v1alpha1.WorkflowRun) { run.Status.Frozen.Fault = &v1alpha1.State{} },
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects := runtreetest.New(t)
			for name, spec := range test.stored {
				objects.Add(name, kubetest.Decode[v1alpha1.Workflow](t, `{spec: `+spec+`}`))
			}
			run := objects.Run("r", `{
				spec: {workflowRef: {name: w}},
				status: {phase: Failed, frozen: {hash: h, workflow: `+main+`, used: {lib: `+library+`}}}}`)
			if test.changeRun != nil {
				test.changeRun(run)
			}
			snapshot := objects.Snapshot(run)
			g.Expect(snapshot.Program).NotTo(BeNil())

			notes := runtree.DescribeWorkflowChanges(t.Context(), objects.Client(), snapshot)

			if test.want == "" {
				g.Expect(notes).To(BeEmpty())
			} else {
				g.Expect(notes).To(HaveExactElements(HavePrefix(test.want)))
			}
		})
	}
}
