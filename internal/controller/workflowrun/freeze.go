package workflowrun

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/locks"
)

const (
	// patience is how long a run waits for a Workflow or a ConfigMap that it names.
	patience = 5 * time.Minute
	// maxInStatus is the size of the largest definitions that are frozen in the run's own status.
	maxInStatus = 8 << 10
	maxLookups  = 128 << 10

	unfrozenIndex = "unfrozen"
)

func unfrozen(object client.Object) []string {
	run := object.(*v1alpha1.WorkflowRun)
	return []string{strconv.FormatBool(run.Status.Frozen == nil && outermost(run) && underway(run))}
}

func outermost(run *v1alpha1.WorkflowRun) bool {
	return run.Spec.Nesting == nil || run.Spec.Nesting.Root == ""
}

// awaiting returns the runs that may be waiting for a Workflow.
func (r *reconciler) awaiting(ctx context.Context, workflow client.Object) (requests []reconcile.Request) {
	var runs v1alpha1.WorkflowRunList
	// It fails only before the start, which visits every run.
	_ = r.clients.List(ctx, &runs, client.InNamespace(workflow.GetNamespace()), client.MatchingFields{unfrozenIndex: "true"}, client.UnsafeDisableDeepCopy)
	for i := range runs.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&runs.Items[i])})
	}
	return requests
}

// definitions returns what the outermost run has frozen. Without that, the run's status says why.
func (p *reconcileState) definitions(ctx context.Context) (*compile.Program, error) {
	if p.root = p.run; !outermost(p.run) {
		// The cache had the outermost run frozen before this one was made.
		p.root = &v1alpha1.WorkflowRun{}
		err := p.clients.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: p.run.Spec.Nesting.Root}, p.root, client.UnsafeDisableDeepCopy)
		if p.root.UID != p.run.Spec.Nesting.RootUID || p.root.Status.Frozen == nil {
			p.abort(v1alpha1.ReasonDeleted, errors.New("the run around it was deleted"))
			return nil, client.IgnoreNotFound(err)
		}
	}
	frozen := p.root.Status.Frozen
	if frozen == nil {
		return p.freeze(ctx)
	}
	if program := p.programs.Get(frozen.Hash); program != nil {
		return program, nil
	}
	definitions, err := definitions.ReadFrozen(ctx, p.clients.APIReader, p.root)
	if apierrors.IsNotFound(err) {
		p.abort(v1alpha1.ReasonDeleted, fmt.Errorf("its definitions were deleted: %w", err))
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return p.compile(definitions), nil
}

func (p *reconcileState) compile(definitions compile.Definitions) *compile.Program {
	program, errs := p.programs.Workflow(definitions, field.NewPath("workflow"))
	if errs != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, errs.ToAggregate())
	}
	return program
}

// freeze fixes the run's definitions and what it reads from outside. The round begins with a write,
// so that is stored before anything starts.
func (p *reconcileState) freeze(ctx context.Context) (*compile.Program, error) {
	definitions, missing, err := p.gather(ctx)
	if definitions == nil {
		return nil, err
	}
	if len(missing) > 0 {
		p.awaitWorkflow(missing[0].Name)
	} else if program, err := p.freezeAs(ctx, *definitions, nil); program != nil || err != nil {
		return program, err
	}
	return p.freezeFinally(ctx, *definitions)
}

// freezeAs freezes some definitions. The fault is nil unless they have been cut down to `finally`.
// If it returns neither a program nor an error, the run's status says why.
func (p *reconcileState) freezeAs(
	ctx context.Context, definitions compile.Definitions, fault *v1alpha1.State,
) (*compile.Program, error) {
	program := p.compile(definitions)
	if program == nil {
		return nil, nil
	}
	errs := p.programs.CheckRun(&p.run.Spec, definitions, field.NewPath("spec"))
	if errs != nil && p.run.Spec.Nesting == nil {
		p.abort(v1alpha1.ReasonInvalidSpec, errs.ToAggregate())
		return nil, nil
	}
	if errs := program.CheckExecutionTarget(p.run.Spec.Execution.Resolve(p.run.Namespace), field.NewPath("spec", "execution")); errs != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, errs.ToAggregate())
		return nil, nil
	}
	frozen := &v1alpha1.FrozenDefinitions{
		Fault:       fault,
		PodGC:       definitions.Workflow.PodGC,
		Repository:  definitions.Workflow.Repository,
		ArchiveLogs: definitions.Workflow.ArchivesLogs(p.run),
		Labels:      dag.SelectReferenced(p.run.Labels, "labels", program.RunReads),
		Annotations: dag.SelectReferenced(p.run.Annotations, "annotations", program.RunReads),
	}
	if found, err := p.lookUp(ctx, program, frozen); !found {
		return nil, err
	}
	_, frozen.Hash = definitions.Encode()
	if p.run.Spec.Workflow != nil && fault == nil { // an inline one is immutable where it is
		definitions.Workflow = nil
	}
	if data, _ := definitions.Encode(); len(data) <= maxInStatus {
		frozen.Workflow, frozen.Used = definitions.Workflow, definitions.Used
	} else {
		frozen.Revision = names.Revision(p.run.Name, p.run.UID, frozen.Hash)
		if !p.storeRevision(ctx, frozen.Revision, data) {
			return nil, nil
		}
	}
	p.run.Status.Frozen = frozen
	return program, nil
}

// storeRevision stores large definitions, and reports whether they are stored. If not, the run's status says why.
func (p *reconcileState) storeRevision(ctx context.Context, name string, data []byte) bool {
	revision := &appsv1.ControllerRevision{ObjectMeta: p.childMeta(name), Data: runtime.RawExtension{Raw: data}}
	err := p.clients.Client.Create(ctx, revision)
	if client.IgnoreAlreadyExists(err) == nil {
		return true
	}
	// A full quota refuses even a revision that an earlier pass has made.
	if p.clients.APIReader.Get(ctx, client.ObjectKeyFromObject(revision), revision) == nil {
		return true
	}
	p.refused("the ControllerRevision for its definitions", err)
	return false
}

// gather returns the definitions to freeze, and the Workflows that they use but lack. They are read live,
// or a run applied along with an edit of its Workflow could freeze the version before.
func (p *reconcileState) gather(ctx context.Context) (*compile.Definitions, []compile.MissingWorkflow, error) {
	spec, find := p.run.Spec.Workflow, definitions.NewFinder(p.clients.APIReader, p.run.Namespace).WithAll(p.run.Spec.Definitions)
	if spec == nil {
		name := ptr.Deref(p.run.Spec.WorkflowRef, v1alpha1.WorkflowRef{}).Name
		if name == "" {
			p.abort(v1alpha1.ReasonInvalidSpec, errors.New("the run has neither workflowRef nor workflow"))
			return nil, nil, nil
		}
		var err error
		if spec, err = find(ctx, name); spec == nil {
			p.awaitWorkflow(name)
			return nil, nil, err
		}
		find = find.With(name, spec)
	}
	p.workflow = spec
	definitions, missing, err := compile.GatherDefinitions(ctx, spec, nil, find)
	if err != nil {
		return nil, nil, err
	}
	return &definitions, missing, nil
}

// lookUp reads the ConfigMaps that params come from, and reports whether all were there.
func (p *reconcileState) lookUp(ctx context.Context, program *compile.Program, frozen *v1alpha1.FrozenDefinitions) (bool, error) {
	entry := program.Plan(ptr.Deref(p.run.Spec.Nesting, v1alpha1.NestedRunOrigin{}).Graph)
	if entry == nil {
		return true, nil // the run ends for that
	}
	configMaps, size := lockmanager.NewConfigMapReader(ctx, p.clients.APIReader, p.run.Namespace), 0
	frozen.Lookups = map[string]string{}
	for _, key := range program.ConfigMapKeys(entry, p.run.Spec.Params) {
		text, found := configMaps.Lookup(key)
		if !found {
			p.awaitConfigMap(&locks.MissingKeyError{KeyRef: key}, p.run.CreationTimestamp.Time)
			return false, configMaps.Err
		}
		if size += len(text); size > maxLookups {
			p.abort(v1alpha1.ReasonInvalidSpec, fmt.Errorf("%s takes the params from ConfigMaps over the limit of 128 KiB", compile.LookupKey(key)))
			return false, nil
		}
		frozen.Lookups[compile.LookupKey(key)] = text
	}
	return true, nil
}

func (p *reconcileState) awaitWorkflow(name string) {
	p.await(v1alpha1.ReasonWorkflowNotFound, fmt.Sprintf("waiting for Workflow %s to exist", name), p.run.CreationTimestamp.Time)
}

func (p *reconcileState) awaitConfigMap(missing *locks.MissingKeyError, since time.Time) {
	// One that is applied along with its run is there in a moment.
	p.wakeAt = append(p.wakeAt, p.now.Add(min(max(p.now.Sub(since)/2, time.Second/4), locks.RecheckInterval)))
	p.await(v1alpha1.ReasonConfigMapNotFound, missing.Error(), since)
}

func (p *reconcileState) await(reason, message string, since time.Time) {
	if deadline := since.Add(patience); p.now.Before(deadline) {
		p.wakeAt = append(p.wakeAt, deadline)
		p.postpone(v1alpha1.State{Reason: reason, Message: message})
	} else {
		p.abort(reason, fmt.Errorf("gave up after five minutes of %s: apply it, then rerun", message))
	}
}
