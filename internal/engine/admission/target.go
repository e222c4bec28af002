package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// Cluster is what a cluster knows about the use of other namespaces.
type Cluster interface {
	// MayCreatePods reports whether a user could create a pod in a namespace alone.
	MayCreatePods(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error)
	// List returns the Workflows and the runs of a namespace, which must not be changed.
	List(ctx context.Context, namespace string) ([]v1alpha1.Workflow, []v1alpha1.WorkflowRun, error)
}

// otherNamespace returns the namespace of a place that is in this cluster and not home, or else "".
// In another cluster, the kubeconfig's own user has the rights or not.
func otherNamespace(place *v1alpha1.ExecutionTarget, home string) string {
	if place = place.Resolve(home); place == nil || place.KubeconfigSecretRef != nil {
		return ""
	}
	return place.Namespace
}

// mayUse refuses a user who would have the manager create pods where the user cannot.
func mayUse(ctx context.Context, request Request, refs *references, place *v1alpha1.ExecutionTarget, path *field.Path, why string) field.ErrorList {
	namespace := otherNamespace(place, request.Namespace)
	if namespace == "" || request.Cluster == nil {
		return nil
	}
	allowed, err := request.Cluster.MayCreatePods(ctx, request.User, namespace)
	if err != nil && refs.err == nil {
		refs.err = fmt.Errorf("checking the right to create pods in namespace %s: %w", namespace, err)
	}
	if allowed {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, fmt.Sprintf(
		"%s may not create pods in namespace %s, and %s: ask for that right", request.User.Username, namespace, why))}
}

// runElsewhere checks the `execution` of a run that is otherwise sound. Its workflow is nil if that is not known.
func (r Reviewer) runElsewhere(ctx context.Context, request Request, refs *references, spec *v1alpha1.WorkflowRunSpec, workflow *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	place, at := spec.Execution.Resolve(request.Namespace), path.Child("execution")
	errs := mayUse(ctx, request, refs, place, at.Child("namespace"), "the run's pods would be there")
	if place == nil || workflow == nil {
		return errs
	}
	again := &references{find: refs.find} // so that nothing is reported missing twice
	program, _ := r.Programs.Workflow(again.gather(ctx, workflow, field.NewPath("workflow")), field.NewPath("workflow"))
	if program == nil || again.err != nil { // the run checks again when it starts
		return errs
	}
	return append(errs, program.CheckExecutionTarget(place, at)...)
}

// triggersElsewhere checks the `execution` of each trigger. The program is nil if the Workflow has other mistakes.
func triggersElsewhere(ctx context.Context, request Request, refs *references, spec *v1alpha1.WorkflowSpec, program *compile.Program, path *field.Path) (errs field.ErrorList) {
	for i := range spec.Triggers {
		place, at := spec.Triggers[i].Run.Execution.Resolve(request.Namespace), path.Child("triggers").Index(i).Child("run", "execution")
		errs = append(errs, mayUse(ctx, request, refs, place, at.Child("namespace"), "this trigger runs pods there")...)
		if program != nil {
			errs = append(errs, program.CheckExecutionTarget(place, at)...)
		}
	}
	return errs
}

// usersElsewhere asks of whoever writes a Workflow the rights of those who would run it in other
// namespaces unchecked: the triggers of Workflows that use it, and runs that have yet to freeze it.
func usersElsewhere(ctx context.Context, request Request, refs *references, path *field.Path) (errs field.ErrorList) {
	if request.Cluster == nil {
		return nil
	}
	workflows, runs, err := request.Cluster.List(ctx, request.Namespace)
	refs.note(err)
	users := usersOf(request.Name, request.Namespace, workflows, runs)
	for _, namespace := range slices.Sorted(maps.Keys(users)) {
		errs = append(errs, mayUse(ctx, request, refs, &v1alpha1.ExecutionTarget{Namespace: namespace}, path, users[namespace]+" runs this Workflow there")...)
	}
	return errs
}

// usersOf maps each other namespace in which a Workflow would be run to something that would run it.
func usersOf(name, home string, workflows []v1alpha1.Workflow, runs []v1alpha1.WorkflowRun) map[string]string {
	specs := specsOf(workflows)
	users := map[string]string{}
	add := func(place *v1alpha1.ExecutionTarget, spec *v1alpha1.WorkflowSpec, user string) {
		if namespace := otherNamespace(place, home); namespace != "" && users[namespace] == "" && reaches(spec, name, specs, map[string]bool{}) {
			users[namespace] = user
		}
	}
	for i := range workflows {
		if other := &workflows[i]; other.Name != name {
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
			spec = &v1alpha1.WorkflowSpec{Stages: []v1alpha1.StageDefinition{{Work: v1alpha1.Work{Uses: &v1alpha1.TemplateRef{Workflow: ref.Name}}}}}
		}
		add(run.Spec.Execution, spec, "WorkflowRun "+run.Name)
		for _, definition := range run.Spec.Definitions {
			add(run.Spec.Execution, &definition, "WorkflowRun "+run.Name)
		}
	}
	return users
}

// reaches reports whether a workflow uses the one of that name, directly or not.
func reaches(spec *v1alpha1.WorkflowSpec, name string, specs map[string]*v1alpha1.WorkflowSpec, seen map[string]bool) bool {
	if spec == nil {
		return false
	}
	for used := range compile.UsedWorkflows(spec, nil) {
		if seen[used] {
			continue
		}
		if seen[used] = true; used == name || reaches(specs[used], name, specs, seen) {
			return true
		}
	}
	return false
}
