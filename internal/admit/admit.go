// Package admit decides whether an object, as the user wrote it, is accepted, and with which
// defaults. The webhooks and `windlass lint` give the same verdict because both ask here.
package admit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/strict"
	"windlass.dev/windlass/internal/suggest"
)

// maxErrors keeps a refusal readable, and its message small.
const maxErrors = 100

// Kinds lists the kinds that can be reviewed.
var Kinds = []string{v1alpha1.KindWorkflow, v1alpha1.KindWorkflowRun, v1alpha1.KindStage, v1alpha1.KindTaskSet}

// Request asks about one object.
type Request struct {
	Kind string
	// Object is the object as JSON. Old is the stored one if this is an update.
	Object, Old []byte
	// FindWorkflow returns the spec of a Workflow in the object's namespace, or nil if there is
	// none. Without it, a run's params are not checked against the Workflow that it names.
	FindWorkflow func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error)
}

// Verdict is the answer to a Request.
type Verdict struct {
	// Errors holds every mistake. The object is accepted if there is none.
	Errors   field.ErrorList
	Warnings []string
	// Defaults is a JSON patch that only adds fields, so the user's values are never re-encoded.
	Defaults []jsonpatch.Operation
}

// Reviewer gives verdicts.
type Reviewer struct{ Plans *compile.Cache }

// rules is what differs between the kinds. A kind with no update rule is checked anew on each update.
type rules[Spec any] struct {
	defaults func(*Spec)
	create   func(*Spec, *field.Path) field.ErrorList
	update   func(before, after *Spec, path *field.Path) field.ErrorList
}

// Review judges an object. The error is for a failure to judge, never for a mistake in the object.
func (r Reviewer) Review(ctx context.Context, request Request) (Verdict, error) {
	switch request.Kind {
	case v1alpha1.KindWorkflow:
		return review(request, rules[v1alpha1.WorkflowSpec]{defaults: defaultWorkflow, create: r.createWorkflow})
	case v1alpha1.KindWorkflowRun:
		return r.reviewRun(ctx, request)
	case v1alpha1.KindStage:
		return review(request, rules[v1alpha1.StageSpec]{defaults: defaultStage, create: compile.Stage, update: updateStage})
	case v1alpha1.KindTaskSet:
		return review(request, rules[v1alpha1.TaskSetSpec]{defaults: defaultTaskSet, create: compile.TaskSet, update: updateTaskSet})
	}
	unknown := field.Invalid(field.NewPath("kind"), request.Kind, "unknown kind: "+suggest.Advice(request.Kind, Kinds))
	return Verdict{Errors: field.ErrorList{unknown}}, nil
}

func (r Reviewer) createWorkflow(spec *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	_, errs := r.Plans.Workflow(spec, path)
	return errs
}

func (r Reviewer) reviewRun(ctx context.Context, request Request) (Verdict, error) {
	var (
		warnings  []string
		lookupErr error
	)
	create := func(spec *v1alpha1.WorkflowRunSpec, path *field.Path) field.ErrorList {
		var referenced *v1alpha1.WorkflowSpec
		if ref := spec.WorkflowRef; ref != nil && validation.IsDNS1123Subdomain(ref.Name) == nil && request.FindWorkflow != nil {
			if referenced, lookupErr = request.FindWorkflow(ctx, ref.Name); referenced == nil {
				warnings = append(warnings, fmt.Sprintf(
					"spec.workflowRef.name: Workflow %q was not found; the run will wait up to five minutes for it", ref.Name))
			}
		}
		return r.Plans.Run(spec, referenced, path)
	}
	verdict, err := review(request, rules[v1alpha1.WorkflowRunSpec]{defaults: defaultRun, create: create, update: updateRun})
	if lookupErr != nil {
		return Verdict{}, fmt.Errorf("looking up the Workflow: %w", lookupErr)
	}
	verdict.Warnings = warnings
	return verdict, err
}

func review[Spec any](request Request, rules rules[Spec]) (verdict Verdict, err error) {
	object, err := strict.Parse(request.Object)
	if err != nil {
		return verdict, err
	}
	var spec Spec
	path := field.NewPath("spec")
	misfits, err := strict.Decode(object["spec"], &spec, path)
	if err != nil {
		return verdict, err
	}
	if verdict.Defaults, err = applyDefaults(&spec, rules.defaults); err != nil {
		return verdict, err
	}
	if fragile(object["spec"]) {
		verdict.Defaults = nil
	}

	var mistakes field.ErrorList
	if request.Old == nil || rules.update == nil {
		mistakes = rules.create(&spec, path)
	} else {
		var stored envelope[Spec]
		if err := json.Unmarshal(request.Old, &stored); err != nil {
			return verdict, err
		}
		rules.defaults(&stored.Spec)
		mistakes = rules.update(&stored.Spec, &spec, path)
	}
	verdict.Errors = combine(misfits, mistakes)
	return verdict, nil
}

type envelope[Spec any] struct {
	Spec Spec `json:"spec"`
}

func applyDefaults[Spec any](spec *Spec, defaults func(*Spec)) ([]jsonpatch.Operation, error) {
	before, err := json.Marshal(envelope[*Spec]{spec})
	if err != nil {
		return nil, err
	}
	defaults(spec)
	after, err := json.Marshal(envelope[*Spec]{spec})
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreatePatch(before, after)
}

// combine leaves out repeats, and the mistakes that only follow from a field having been unreadable.
func combine(misfits, mistakes field.ErrorList) field.ErrorList {
	all := slices.Clone(misfits)
	for _, mistake := range mistakes {
		if len(all) > maxErrors {
			break
		}
		explained := slices.ContainsFunc(all, func(earlier *field.Error) bool {
			within := mistake.Field == earlier.Field || strings.HasPrefix(mistake.Field, earlier.Field+".")
			return within && (earlier.Type == field.ErrorTypeTypeInvalid || earlier.Error() == mistake.Error())
		})
		if !explained {
			all = append(all, mistake)
		}
	}
	if len(all) > maxErrors {
		all = append(all[:maxErrors], field.Invalid(field.NewPath("spec"), field.OmitValueType{}, "there are more mistakes; mend these first"))
	}
	return all
}
