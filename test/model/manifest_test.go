package model

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
)

const namespace = "model"

// graphParams are the params of every graph. They tell a nested run its path, and the phases of the stages that its
// caller reads. A pod gets the same two values as environment variables. The test reads them back from each new object.
var graphParams = []v1alpha1.Param{
	{Name: "path", Type: v1alpha1.TypeString},
	{Name: "read", Type: v1alpha1.TypeString},
}

func stringValue(value string) v1alpha1.Value {
	return v1alpha1.Value{Raw: fmt.Appendf(nil, "%q", value)}
}

// optionalCount converts a number to an API field, which is left unset for 0.
func optionalCount(value int) *intstr.IntOrString {
	if value == 0 {
		return nil
	}
	return new(intstr.FromInt(value))
}

// optionalDuration converts a duration to an API field, which is left unset for 0.
func optionalDuration(value time.Duration) v1alpha1.Duration {
	if value == 0 {
		return ""
	}
	return v1alpha1.Duration(value.String())
}

func buildLocks(names []string) (locks []v1alpha1.Lock) {
	for _, name := range names {
		locks = append(locks, v1alpha1.Lock{Name: name, Limit: optionalCount(lockLimits[name])})
	}
	return locks
}

// manifest returns the WorkflowRun for the plan, with its workflow inline.
func (r *runPlan) manifest() *v1alpha1.WorkflowRun {
	workflow := &v1alpha1.WorkflowSpec{
		Params:      graphParams,
		Parallelism: optionalCount(r.graph.parallelism),
		FailFast:    r.graph.failFast,
		Timeout:     optionalDuration(r.graph.timeout),
		Locks:       buildLocks(r.locks),
	}
	workflow.Stages = buildStages(r.graph.stages, workflow)
	workflow.Finally = buildStages(r.graph.finally, workflow)
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.name},
		Spec: v1alpha1.WorkflowRunSpec{
			Workflow: workflow,
			Targets:  r.targets,
			Params:   v1alpha1.Values{"path": stringValue(r.name), "read": stringValue("")},
		},
	}
}

// buildStages returns the stages' definitions, and adds a template to the workflow for each nested graph. It lists the
// stages backwards, so that a controller cannot pass by running them in the order in which they are declared.
func buildStages(stages []*stagePlan, workflow *v1alpha1.WorkflowSpec) (definitions []v1alpha1.StageDefinition) {
	for _, stage := range slices.Backward(stages) {
		definition := v1alpha1.StageDefinition{
			Name:         stage.name,
			Always:       stage.always,
			AllowFailure: stage.allowFailure,
			Work:         stage.buildPolicies(),
		}
		for _, need := range stage.needs {
			definition.Needs = append(definition.Needs, need.name)
		}
		index := "0"
		if stage.loop != nil {
			index = "${{ index }}"
		}
		path := "${{ params.path }}/" + stage.name + "." + index + ".${{ attempt }}"
		phasesRead := ""
		for _, other := range stage.reads {
			phasesRead += "${{ stages." + other.name + ".phase }} "
		}
		if stage.graph == nil {
			env := []corev1.EnvVar{{Name: "AT", Value: path}, {Name: "READ", Value: phasesRead}}
			definition.Container = &v1alpha1.Container{Image: "step", Env: env}
		} else {
			definition.Uses = addTemplate(stage.graph, workflow)
			definition.With = v1alpha1.Values{"path": stringValue(path), "read": stringValue(phasesRead)}
		}
		definitions = append(definitions, definition)
	}
	return definitions
}

// addTemplate adds a graph to the workflow's templates, and returns a reference to it.
func addTemplate(graph *graphPlan, workflow *v1alpha1.WorkflowSpec) *v1alpha1.TemplateRef {
	template := v1alpha1.Template{
		Params:  graphParams,
		Stages:  buildStages(graph.stages, workflow),
		Finally: buildStages(graph.finally, workflow),
	}
	// The name is chosen after buildStages, which may add templates of its own.
	template.Name = fmt.Sprint("t", len(workflow.Templates))
	template.Parallelism = optionalCount(graph.parallelism)
	template.FailFast = &graph.failFast
	workflow.Templates = append(workflow.Templates, template)
	return &v1alpha1.TemplateRef{Template: template.Name}
}

// buildPolicies returns the stage's timeout, locks, retry policy, loop and condition, without a workload.
func (s *stagePlan) buildPolicies() v1alpha1.Work {
	work := v1alpha1.Work{Timeout: optionalDuration(s.timeout), Locks: buildLocks(s.locks)}
	if s.retries > 0 {
		work.Retry = &v1alpha1.RetryPolicy{Limit: optionalCount(s.retries)}
	}
	when := s.when.expression()
	if loop := s.loop; loop != nil {
		work.ForEach = new(stringValue(fmt.Sprintf("range(%d)", loop.items)))
		work.Parallelism = optionalCount(loop.parallelism)
		work.MaxFailures = optionalCount(loop.maxFailures)
		work.FailFast = &loop.failFast
		if loop.stride > 1 {
			when = fmt.Sprintf("index %% %d == 0", loop.stride)
		}
	}
	if when != "" {
		work.When = new(v1alpha1.Condition(when))
	}
	return work
}

// expression returns the condition in CEL, or "" if the stage is unconditional.
func (c condition) expression() string {
	switch c.kind {
	case never:
		return "params.path == ''"
	case ifSucceeded:
		return "stages." + c.stage.name + ".phase == 'Succeeded'"
	case unlessSucceeded:
		return "stages." + c.stage.name + ".phase != 'Succeeded'"
	case ifRunFailed:
		return "run.phase != 'Succeeded'"
	case unevaluable:
		return "int(params.path) > 0"
	default:
		return ""
	}
}
