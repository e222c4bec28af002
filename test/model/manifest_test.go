package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
)

const namespace = "model"

// Each pod and nested run is told its path, such as run0/s1.0.2/f0.3.1: for each stage around it,
// the name, the item and the attempt. It is also told the phases that it reads.
var params = []v1alpha1.Param{{Name: "path", Type: v1alpha1.TypeString}, {Name: "read", Type: v1alpha1.TypeString}}

func text(value string) v1alpha1.Value { return v1alpha1.Value{Raw: fmt.Appendf(nil, "%q", value)} }

func count(value int) *intstr.IntOrString {
	if value == 0 {
		return nil
	}
	return new(intstr.FromInt(value))
}

func duration(value time.Duration) v1alpha1.Duration {
	if value == 0 {
		return ""
	}
	return v1alpha1.Duration(value.String())
}

func lockList(names []string) (locks []v1alpha1.Lock) {
	for _, name := range names {
		locks = append(locks, v1alpha1.Lock{Name: name, Limit: count(lockLimits[name])})
	}
	return locks
}

func (r *runPlan) manifest() *v1alpha1.WorkflowRun {
	spec := &v1alpha1.WorkflowSpec{
		Params: params, Parallelism: count(r.graph.parallelism), FailFast: r.graph.failFast, Timeout: duration(r.graph.timeout), Locks: lockList(r.locks),
	}
	spec.Stages, spec.Finally = definitions(r.graph.stages, spec), definitions(r.graph.finally, spec)
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.name},
		Spec:       v1alpha1.WorkflowRunSpec{Workflow: spec, Targets: r.targets, Params: v1alpha1.Values{"path": text(r.name), "read": text("")}},
	}
}

// definitions lists the stages backwards, so that the order declared is no help.
func definitions(nodes []*node, workflow *v1alpha1.WorkflowSpec) (stages []v1alpha1.StageDefinition) {
	for _, n := range slices.Backward(nodes) {
		stage := v1alpha1.StageDefinition{Name: n.name, Always: n.always, AllowFailure: n.allowFailure, Work: n.policy()}
		for _, need := range n.needs {
			stage.Needs = append(stage.Needs, need.name)
		}
		index, read := "0", ""
		if n.loop != nil {
			index = "${{ index }}"
		}
		for _, other := range n.reads {
			read += "${{ stages." + other.name + ".phase }} "
		}
		path := "${{ params.path }}/" + n.name + "." + index + ".${{ attempt }}"
		if n.graph == nil {
			stage.Container = &v1alpha1.Container{Image: "step", Env: []corev1.EnvVar{{Name: "AT", Value: path}, {Name: "READ", Value: read}}}
		} else {
			stage.Uses, stage.With = template(n.graph, workflow), v1alpha1.Values{"path": text(path), "read": text(read)}
		}
		stages = append(stages, stage)
	}
	return stages
}

func template(g *graph, workflow *v1alpha1.WorkflowSpec) *v1alpha1.TemplateRef {
	added := v1alpha1.Template{Params: params, Stages: definitions(g.stages, workflow), Finally: definitions(g.finally, workflow)}
	added.Name, added.Parallelism, added.FailFast = fmt.Sprint("t", len(workflow.Templates)), count(g.parallelism), &g.failFast
	workflow.Templates = append(workflow.Templates, added)
	return &v1alpha1.TemplateRef{Template: added.Name}
}

func (n *node) policy() v1alpha1.Work {
	work := v1alpha1.Work{Timeout: duration(n.timeout), Locks: lockList(n.locks)}
	if n.retries > 0 {
		work.Retry = &v1alpha1.RetryPolicy{Limit: count(n.retries)}
	}
	when := map[conditionKind]string{
		never: "params.path == ''", ifSucceeded: "stages.X.phase == 'Succeeded'", unlessSucceeded: "stages.X.phase != 'Succeeded'",
		ifRunFailed: "run.phase != 'Succeeded'", unevaluable: "int(params.path) > 0",
	}[n.when.kind]
	if n.when.on != nil {
		when = strings.Replace(when, "X", n.when.on.name, 1)
	}
	if l := n.loop; l != nil {
		work.ForEach, work.Parallelism, work.MaxFailures, work.FailFast = new(text(fmt.Sprintf("range(%d)", l.items))), count(l.parallelism), count(l.maxFailures), &l.failFast
		if l.every > 1 {
			when = fmt.Sprintf("index %% %d == 0", l.every)
		}
	}
	if when != "" {
		work.When = new(v1alpha1.Condition(when))
	}
	return work
}
