package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

// layer is the width of a graph.
const layer = 20

// windlass does the work as runs with inline workflows, and checks that each call was made once.
func (b *bench) windlass(ctx context.Context, namespace string, w work) (time.Duration, error) {
	workflow, err := b.workflow(w)
	if err != nil {
		return 0, err
	}
	count, calls := 1, b.server.calls.Load()
	if w.form == runs {
		count = w.steps
	}
	ends, err := b.watchRuns(ctx, namespace)
	if err != nil {
		return 0, err
	}
	defer ends.Stop()
	took, err := ends.time(ctx, count, func(int) error { return b.Create(ctx, newRun(namespace, workflow)) })
	if calls = b.server.calls.Load() - calls; err == nil && w.venue == agent && calls != int64(w.steps) {
		err = fmt.Errorf("%d steps made %d calls", w.steps, calls)
	}
	return took, err
}

func (b *bench) watchRuns(ctx context.Context, namespace string) (*ending[*v1alpha1.WorkflowRun], error) {
	return watchEnds(ctx, b, &v1alpha1.WorkflowRunList{}, namespace, func(run *v1alpha1.WorkflowRun) (bool, error) {
		phase := run.Status.Phase
		if phase.Ended() && phase != v1alpha1.PhaseSucceeded {
			return true, fmt.Errorf("%s: %s", phase, run.Status.Message)
		}
		return phase.Ended(), nil
	})
}

func newRun(namespace string, workflow *v1alpha1.WorkflowSpec) *v1alpha1.WorkflowRun {
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "bench-"},
		Spec:       v1alpha1.WorkflowRunSpec{Workflow: workflow.DeepCopy()},
	}
}

func (b *bench) workflow(w work) (*v1alpha1.WorkflowSpec, error) {
	count := w.steps
	if w.form == loop || w.form == runs {
		count = 1
	}
	stages := make([]string, count)
	for index := range stages {
		stages[index] = fmt.Sprintf("{name: %s, %s%s}", stepName(index), arrangement(w, index), b.step(w, index))
	}
	var workflow v1alpha1.WorkflowSpec
	return &workflow, yaml.UnmarshalStrict([]byte("stages: ["+strings.Join(stages, ", ")+"]"), &workflow)
}

// arrangement returns the fields that put a stage in its place.
func arrangement(w work, index int) string {
	switch {
	case w.form == loop:
		return fmt.Sprintf("forEach: range(%d), ", w.steps)
	case w.form == chain && index > 0:
		return fmt.Sprintf("needs: [%s], ", stepName(index-1))
	case w.form == graph && index >= layer:
		above := index - layer
		return fmt.Sprintf("needs: [%s, %s], ", stepName(above), stepName(above-above%layer+(above+1)%layer))
	}
	return ""
}

// step returns the fields of a stage's workload.
func (b *bench) step(w work, index int) string {
	switch {
	case w.venue == agent:
		return fmt.Sprintf("http: {url: %q}", b.server.url)
	case w.form == relay:
		given := "0"
		if index > 0 {
			given = fmt.Sprintf("${{ stages.%s.outputs.count }}", stepName(index-1))
		}
		return fmt.Sprintf(`container: {image: %q, env: [{name: COUNT, value: %q}], script: 'echo $((COUNT + 1)) >"$OUTPUTS/count"'}, outputs: [{name: count}]`, image, given)
	case w.venue == realNode:
		return fmt.Sprintf(`container: {image: %q, command: ["true"]}`, image)
	}
	return fmt.Sprintf(`container: {image: %q, command: ["true"]}, pod: {patch: {schedulerName: %s}}`, image, schedulers[w.venue])
}
