package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// A run with `execution` has the manager create its pods in another namespace. The checks in this file keep a user from
// getting pods created that way in a namespace where the user could not create them directly.

// otherNamespaceOf returns the namespace of a target that is in this cluster, and is not the object's own namespace.
// Otherwise it returns "". A target in another cluster needs no check, since the kubeconfig's own permissions apply.
func otherNamespaceOf(target *v1alpha1.ExecutionTarget, ownNamespace string) string {
	resolved := target.Resolve(ownNamespace)
	if resolved == nil || resolved.KubeconfigSecretRef != nil {
		return ""
	}
	return resolved.Namespace
}

// checkMayUseTarget refuses the request if the user may not create pods in the target's namespace.
// The reason says why the request would lead to pods there.
func (r *review) checkMayUseTarget(
	ctx context.Context, target *v1alpha1.ExecutionTarget, path *field.Path, reason string,
) field.ErrorList {
	namespace := otherNamespaceOf(target, r.Namespace)
	if namespace == "" || r.Cluster == nil {
		return nil
	}
	isAllowed, err := r.Cluster.MayCreatePods(ctx, r.User, namespace)
	if err != nil && r.workflows.err == nil {
		r.workflows.err = fmt.Errorf("checking the right to create pods in namespace %s: %w", namespace, err)
	}
	if isAllowed {
		return nil
	}
	return forbidden(path, fmt.Sprintf("%s may not create pods in namespace %s, and %s: ask for that right",
		r.User.Username, namespace, reason))
}

// checkRunTarget checks the `execution` of a run that has no other errors. The workflow is nil if it was not found.
func (r *review) checkRunTarget(
	ctx context.Context, spec *v1alpha1.WorkflowRunSpec, workflow *v1alpha1.WorkflowSpec, path *field.Path,
) field.ErrorList {
	target, targetPath := spec.Execution.Resolve(r.Namespace), path.Child("execution")
	errs := r.checkMayUseTarget(ctx, target, targetPath.Child("namespace"), "the run's pods would be there")
	if target == nil || workflow == nil {
		return errs
	}
	// A separate lookup keeps a Workflow from being reported as missing twice.
	lookup, workflowPath := workflowLookup{find: r.workflows.find}, field.NewPath("workflow")
	program, _ := r.programs.Workflow(lookup.gather(ctx, workflow, workflowPath), workflowPath)
	if program == nil || lookup.err != nil {
		return errs // The run reconciler makes the same check when the run starts.
	}
	return append(errs, program.CheckExecutionTarget(target, targetPath)...)
}

// checkTriggerTargets checks the `execution` of each trigger. The program is nil if the Workflow does not compile.
func (r *review) checkTriggerTargets(
	ctx context.Context, spec *v1alpha1.WorkflowSpec, program *compile.Program, path *field.Path,
) field.ErrorList {
	const reason = "this trigger runs pods there"
	var errs field.ErrorList
	for i := range spec.Triggers {
		target := spec.Triggers[i].Run.Execution.Resolve(r.Namespace)
		targetPath := path.Child("triggers").Index(i).Child("run", "execution")
		errs = append(errs, r.checkMayUseTarget(ctx, target, targetPath.Child("namespace"), reason)...)
		if program != nil {
			errs = append(errs, program.CheckExecutionTarget(target, targetPath)...)
		}
	}
	return errs
}

// checkTargetsOfCallers requires whoever writes a Workflow to be allowed in every namespace where it will be run
// without another check. That is by the triggers of Workflows that use it, and by runs that have yet to freeze it.
func (r *review) checkTargetsOfCallers(ctx context.Context, path *field.Path) field.ErrorList {
	if r.Cluster == nil {
		return nil
	}
	workflows, runs, err := r.Cluster.List(ctx, r.Namespace)
	r.workflows.recordError(err)
	callerByNamespace := r.findCallersWithTargets(workflows, runs)
	var errs field.ErrorList
	for _, namespace := range slices.Sorted(maps.Keys(callerByNamespace)) {
		target := &v1alpha1.ExecutionTarget{Namespace: namespace}
		reason := callerByNamespace[namespace] + " runs this Workflow there"
		errs = append(errs, r.checkMayUseTarget(ctx, target, path, reason)...)
	}
	return errs
}

// findCallersWithTargets returns the other namespaces in which the reviewed Workflow would be run. For each, it
// describes one trigger or run that would do so.
func (r *review) findCallersWithTargets(workflows []v1alpha1.Workflow, runs []v1alpha1.WorkflowRun) map[string]string {
	specs := specsOf(workflows)
	callerByNamespace := map[string]string{}
	add := func(target *v1alpha1.ExecutionTarget, spec *v1alpha1.WorkflowSpec, caller string) {
		namespace := otherNamespaceOf(target, r.Namespace)
		if namespace != "" && callerByNamespace[namespace] == "" && specs.uses(spec, r.Name) {
			callerByNamespace[namespace] = caller
		}
	}
	for i := range workflows {
		if other := &workflows[i]; other.Name != r.Name {
			for _, trigger := range other.Spec.Triggers {
				add(trigger.Run.Execution, &other.Spec, "a trigger of Workflow "+other.Name)
			}
		}
	}
	for i := range runs {
		run := &runs[i]
		if run.Spec.Execution == nil || run.Status.Frozen != nil || run.IsFinished() {
			continue
		}
		spec := run.Spec.Workflow
		if ref := run.Spec.WorkflowRef; ref != nil {
			spec = specThatUses(ref.Name)
		}
		add(run.Spec.Execution, spec, "WorkflowRun "+run.Name)
		for _, definition := range run.Spec.Definitions {
			add(run.Spec.Execution, &definition, "WorkflowRun "+run.Name)
		}
	}
	return callerByNamespace
}

// specThatUses returns a spec with one stage that uses a Workflow. It lets a workflowRef be followed like any `uses`.
func specThatUses(workflow string) *v1alpha1.WorkflowSpec {
	stage := v1alpha1.StageDefinition{Work: v1alpha1.Work{Uses: &v1alpha1.TemplateRef{Workflow: workflow}}}
	return &v1alpha1.WorkflowSpec{Stages: []v1alpha1.StageDefinition{stage}}
}
