// Package admission decides whether an object, as the user wrote it, is accepted, and with which
// defaults. The webhooks and `windlass lint` give the same verdict because both ask here.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/strictjson"
	"windlass.dev/windlass/internal/spec/suggest"
)

// maxErrors keeps a refusal readable, and its message small.
const maxErrors = 100

// Kinds lists the kinds that can be reviewed.
var Kinds = []string{v1alpha1.KindWorkflow, v1alpha1.KindWorkflowRun, v1alpha1.KindStage, v1alpha1.KindTaskSet}

// Request asks about one object.
type Request struct {
	Kind, Namespace, Name string
	// Object is the object as JSON. Old is the stored one if this is an update.
	Object, Old []byte
	// User is who asks. It is empty outside a cluster.
	User authenticationv1.UserInfo
	// FindWorkflow finds the Workflows of the object's namespace. Without it, what names one is not
	// checked against it.
	FindWorkflow compile.WorkflowFinder
	// FindFrozen, if set, returns the definitions that a run has frozen.
	FindFrozen func(context.Context, *v1alpha1.WorkflowRun) (compile.Definitions, error)
	// Access, if set, decides who may have pods run in another namespace.
	Cluster Cluster
}

// Result is the answer to a Request.
type Result struct {
	// Errors holds every mistake. The object is accepted if there is none.
	Errors field.ErrorList
	// Missing holds the Workflows that are named, and were not found. They may yet be applied.
	Missing []compile.MissingWorkflow
	// Warnings name the Workflows that an accepted change breaks.
	Warnings []string
	// Defaults is a JSON patch that only adds or removes fields, so the user's values are never re-encoded.
	Defaults []jsonpatch.Operation
}

// Reviewer gives verdicts.
type Reviewer struct {
	Programs *compile.Cache
	// Served, if set, is the only namespace in which objects can be made.
	OnlyNamespace string
}

// rules is what differs between the kinds. A kind with no update rule is checked anew on each update.
type rules[Spec any] struct {
	defaults func(*Spec)
	create   func(*Spec, *field.Path) field.ErrorList
	update   func(before, after *Spec, path *field.Path) field.ErrorList
}

// Review judges an object. The error is for a failure to judge, never for a mistake in the object.
func (r Reviewer) Review(ctx context.Context, request Request) (verdict Result, err error) {
	if r.OnlyNamespace != "" && request.Namespace != r.OnlyNamespace { // nothing can be read there
		return Result{Errors: field.ErrorList{field.Invalid(field.NewPath("metadata", "namespace"), request.Namespace,
			"this installation of Windlass serves one namespace: use "+r.OnlyNamespace)}}, nil
	}
	refs := &references{find: request.FindWorkflow}
	switch request.Kind {
	case v1alpha1.KindWorkflow:
		verdict, err = r.reviewWorkflow(ctx, request, refs)
	case v1alpha1.KindWorkflowRun:
		verdict, err = r.reviewRun(ctx, request, refs)
	case v1alpha1.KindStage:
		verdict, err = reviewStage(ctx, request, refs)
	case v1alpha1.KindTaskSet:
		verdict, err = reviewTaskSet(request)
	default:
		verdict.Errors = field.ErrorList{field.Invalid(field.NewPath("kind"), request.Kind, "unknown kind: "+suggest.Advice(request.Kind, Kinds))}
	}
	verdict.Errors = slices.Concat(reviewInstance(request), reviewNumbers(request), verdict.Errors)
	verdict.Missing = refs.missing
	verdict.Defaults = append(verdict.Defaults, amendMetadata(request)...)
	return verdict, errors.Join(err, refs.err)
}

func reviewTaskSet(request Request) (Result, error) {
	if restores(request) {
		return reviewRestored[v1alpha1.TaskSetSpec](request)
	}
	return review(request, rules[v1alpha1.TaskSetSpec]{defaults: defaultTaskSet, create: compile.CheckTaskSet, update: updateTaskSet})
}

func (r Reviewer) reviewWorkflow(ctx context.Context, request Request, refs *references) (Result, error) {
	var warnings []string
	create := func(spec *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
		if refs.find != nil { // what is stored under its own name is about to be replaced
			refs.find = refs.find.With(request.Name, spec)
		}
		program, errs := r.checkWorkflow(refs.gather(ctx, spec, path), path)
		if len(errs) == 0 {
			warnings = r.editWarnings(ctx, request, refs, spec)
		}
		return slices.Concat(errs,
			triggersElsewhere(ctx, request, refs, spec, program, path), usersElsewhere(ctx, request, refs, path))
	}
	verdict, err := review(request, rules[v1alpha1.WorkflowSpec]{defaults: defaultWorkflow, create: create})
	verdict.Warnings = warnings
	return verdict, err
}

// checkWorkflow returns the mistakes that are held against a workflow. The program is nil if it does not compile.
func (r Reviewer) checkWorkflow(definitions compile.Definitions, path *field.Path) (*compile.Program, field.ErrorList) {
	program, errs := r.Programs.Workflow(definitions, path)
	if program == nil {
		return nil, compile.DropErrorsInUsedWorkflows(errs)
	}
	return program, program.CheckIneffectiveFields(path)
}

func review[Spec any](request Request, rules rules[Spec]) (verdict Result, err error) {
	object, err := strictjson.Parse(request.Object)
	if err != nil {
		return verdict, err
	}
	var spec Spec
	path := field.NewPath("spec")
	misfits, err := strictjson.Decode(object["spec"], &spec, path)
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
