// Package admission validates an object as the user wrote it. It uses no client.
// The webhooks and `windlass lint` both call Reviewer.Review, so they always agree.
//
// Read review.go first. The rules of each kind are in workflow.go, run.go, stage.go, taskset.go and workflowpolicy.go.
// Most of the checks themselves are in package spec/compile.
package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/strictjson"
	"windlass.dev/windlass/internal/spec/suggest"
)

// maxErrors is the most errors that are reported. It keeps a refusal readable, and its message small.
const maxErrors = 100

// Kinds lists the kinds that can be reviewed.
var Kinds = []string{
	v1alpha1.KindWorkflow, v1alpha1.KindWorkflowRun, v1alpha1.KindStage, v1alpha1.KindTaskSet,
	v1alpha1.KindWorkflowPolicy,
}

// Request describes the creation or the update of one object.
type Request struct {
	Kind, Namespace, Name string
	// Object is the new object, as JSON. Old is the stored object if this is an update, and otherwise nil.
	Object, Old []byte
	// User is who makes the request. It is empty outside a cluster.
	User authenticationv1.UserInfo

	// The remaining fields are optional. The checks that need one are skipped if it is nil.

	// FindWorkflow finds the Workflows in the object's namespace.
	FindWorkflow compile.WorkflowFinder
	// FindFrozen returns the definitions that a run has frozen.
	FindFrozen func(context.Context, *v1alpha1.WorkflowRun) (compile.Definitions, error)
	// Cluster checks permissions, and lists the objects that use a Workflow.
	Cluster Cluster
}

// Cluster answers the questions that need a real cluster.
type Cluster interface {
	// MayCreatePods reports whether a user is allowed to create pods in a namespace directly.
	MayCreatePods(ctx context.Context, user authenticationv1.UserInfo, namespace string) (bool, error)
	// List returns the Workflows and the runs of a namespace. The caller must not change them.
	List(ctx context.Context, namespace string) ([]v1alpha1.Workflow, []v1alpha1.WorkflowRun, error)
}

// Result is the outcome of a review.
type Result struct {
	// Errors holds every mistake in the object. The object is accepted if there is none.
	Errors field.ErrorList
	// Missing holds the Workflows that the object names and that were not found. That is not an error, because they
	// may be applied later.
	Missing []compile.MissingWorkflow
	// Warnings name what is probably a mistake although it is accepted, such as a change that breaks other Workflows.
	Warnings []string
	// Patch is a JSON patch for the object. It only adds or removes fields, so the user's values are never re-encoded.
	Patch []jsonpatch.Operation
}

// Reviewer reviews objects. It is safe for concurrent use.
type Reviewer struct {
	Programs *compile.Cache
	// Limiter bounds the memory of the expressions that say who may answer an approval. It may be nil.
	Limiter *expr.Limiter
	// OnlyNamespace, if it is set, is the only namespace in which objects are accepted.
	OnlyNamespace string
}

// review holds the state of one call of Review.
type review struct {
	Request
	programs  *compile.Cache
	limiter   *expr.Limiter
	workflows workflowLookup
	// specPatch holds the changes to the spec.
	specPatch []jsonpatch.Operation
	warnings  []string
}

// Review validates an object. Mistakes in the object are in the Result. An error means that the review itself failed.
func (r Reviewer) Review(ctx context.Context, request Request) (Result, error) {
	// The other checks cannot run, because the manager can read nothing in that namespace.
	if r.OnlyNamespace != "" && request.Namespace != r.OnlyNamespace && request.Kind != v1alpha1.KindWorkflowPolicy {
		detail := "this installation of Windlass serves one namespace: use " + r.OnlyNamespace
		invalid := field.Invalid(field.NewPath("metadata", "namespace"), request.Namespace, detail)
		return Result{Errors: field.ErrorList{invalid}}, nil
	}
	state := &review{
		Request:   request,
		programs:  r.Programs,
		limiter:   r.Limiter,
		workflows: workflowLookup{find: request.FindWorkflow},
	}
	result, err := state.reviewKind(ctx)
	return Result{
		Errors:   slices.Concat(checkInstanceLabel(request), checkLargeNumbers(request), result.Errors),
		Missing:  state.workflows.missing,
		Warnings: state.warnings,
		Patch:    slices.Concat(state.specPatch, patchMetadata(request), dropManagedFields(request)),
	}, errors.Join(err, state.workflows.err)
}

func (r *review) reviewKind(ctx context.Context) (Result, error) {
	switch r.Kind {
	case v1alpha1.KindWorkflow:
		return r.reviewWorkflow(ctx)
	case v1alpha1.KindWorkflowRun:
		return r.reviewRun(ctx)
	case v1alpha1.KindStage:
		return r.reviewStage(ctx)
	case v1alpha1.KindTaskSet:
		return r.reviewTaskSet()
	case v1alpha1.KindWorkflowPolicy:
		return r.reviewWorkflowPolicy()
	}
	invalid := field.Invalid(field.NewPath("kind"), r.Kind, "unknown kind: "+suggest.Advice(r.Kind, Kinds))
	return Result{Errors: field.ErrorList{invalid}}, nil
}

// specRules holds the functions that differ between the kinds.
type specRules[Spec any] struct {
	setDefaults func(*Spec)
	checkCreate func(*Spec, *field.Path) field.ErrorList
	// checkUpdate may change before. If it is nil, an update is checked like a new object.
	checkUpdate func(before, after *Spec, path *field.Path) field.ErrorList
}

// objectWithSpec is the part of an object's JSON that holds its spec.
type objectWithSpec[Spec any] struct {
	Spec Spec `json:"spec"`
}

// reviewSpec decodes the object's spec, and checks it. It fills in only Errors.
func reviewSpec[Spec any](request Request, rules specRules[Spec]) (Result, error) {
	object, err := strictjson.Parse(request.Object)
	if err != nil {
		return Result{}, err
	}
	var spec Spec
	path := field.NewPath("spec")
	decodeErrs, err := strictjson.Decode(object["spec"], &spec, path)
	if err != nil {
		return Result{}, err
	}
	rules.setDefaults(&spec)

	var ruleErrs field.ErrorList
	if request.Old == nil || rules.checkUpdate == nil {
		ruleErrs = rules.checkCreate(&spec, path)
	} else {
		var stored objectWithSpec[Spec]
		if err := decodeStored(request, &stored); err != nil {
			return Result{}, err
		}
		rules.setDefaults(&stored.Spec)
		ruleErrs = rules.checkUpdate(&stored.Spec, &spec, path)
	}
	return Result{Errors: mergeErrors(decodeErrs, ruleErrs)}, nil
}

// decodeStored decodes the stored object of an update. For a create, it does nothing.
func decodeStored[Object any](request Request, into *Object) error {
	if request.Old == nil {
		return nil
	}
	if err := json.Unmarshal(request.Old, into); err != nil {
		return fmt.Errorf("decoding the stored %s: %w", request.Kind, err)
	}
	return nil
}

// mergeErrors joins two lists of errors, up to maxErrors. It leaves out repeats, and the errors that only follow from
// a field which could not be decoded. For example, a field with the wrong type is not also reported as missing.
func mergeErrors(decodeErrs, ruleErrs field.ErrorList) field.ErrorList {
	merged := slices.Clone(decodeErrs)
	for _, ruleErr := range ruleErrs {
		if len(merged) > maxErrors {
			break
		}
		isRedundant := slices.ContainsFunc(merged, func(earlier *field.Error) bool {
			isWithin := ruleErr.Field == earlier.Field || strings.HasPrefix(ruleErr.Field, earlier.Field+".")
			return isWithin && (earlier.Type == field.ErrorTypeTypeInvalid || earlier.Error() == ruleErr.Error())
		})
		if !isRedundant {
			merged = append(merged, ruleErr)
		}
	}
	if len(merged) > maxErrors {
		more := field.Invalid(field.NewPath("spec"), field.OmitValueType{}, "there are more mistakes; mend these first")
		merged = append(merged[:maxErrors], more)
	}
	return merged
}
