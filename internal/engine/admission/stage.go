package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/approval"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/spec/suggest"
)

const maxResultMessage = 4 << 10

func reviewStage(ctx context.Context, request Request, refs *references) (Result, error) {
	if restores(request) {
		return reviewRestored[v1alpha1.StageSpec](request)
	}
	var (
		stored     v1alpha1.Stage
		amendments []jsonpatch.Operation
	)
	if request.Old != nil {
		if err := json.Unmarshal(request.Old, &stored); err != nil {
			return Result{}, err
		}
	}
	answer := func(spec *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
		if spec.Result == nil {
			return nil
		}
		if spec.Result.CompletedBy == "" {
			amendments = append(amendments, jsonpatch.NewOperation("add", "/spec/result/completedBy", request.User.Username))
		}
		if spec.Result.Attempt == 0 && delegates(spec) {
			amendments = append(amendments, jsonpatch.NewOperation("add", "/spec/result/attempt", max(stored.Status.Attempt, 1)))
		}
		return checkResult(spec, &stored.Status, request.User, path.Child("result"))
	}
	create := func(spec *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
		if !equality.Semantic.DeepEqual(spec.Origin, v1alpha1.StageOrigin{}) {
			return field.ErrorList{field.Forbidden(path.Child("origin"), managerOnly)}
		}
		used := map[string]v1alpha1.WorkflowSpec{}
		if spec.Uses != nil {
			if workflow := refs.workflow(ctx, spec.Uses.Workflow, path.Child("uses", "workflow")); workflow != nil {
				used[spec.Uses.Workflow] = *workflow
			}
		}
		if errs := compile.CheckStage(spec, used, path); errs != nil {
			return errs
		}
		return append(compile.CheckIneffectiveStageFields(spec, used, path), answer(spec, path)...)
	}
	update := func(before, after *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
		errs := append(compile.CheckStageControls(after.RunControls, path), keepsCancel(before.RunControls, after.RunControls, path)...)
		if before.Result == nil {
			errs = append(errs, answer(after, path)...)
		} else if unchanged(before.Result, after.Result, path, "") != nil {
			errs = append(errs, field.Forbidden(path.Child("result"), fmt.Sprintf("%s has already given a result, and there is only one", before.Result.CompletedBy)))
		}
		before.RunControls, before.Result = after.RunControls, after.Result
		return append(errs, unchanged(before, after, path, "a Stage is one execution; delete it first, or give the new one another name")...)
	}
	verdict, err := review(request, rules[v1alpha1.StageSpec]{defaults: defaultStage, create: create, update: update})
	verdict.Defaults = append(verdict.Defaults, amendments...)
	return verdict, err
}

func delegates(spec *v1alpha1.StageSpec) bool {
	source, err := effective.NewResolver(spec)
	return err == nil && source.Innermost().Delegate != nil
}

// checkResult checks a new result for an approval or a delegate, and who gives it.
func checkResult(spec *v1alpha1.StageSpec, status *v1alpha1.StageStatus, user authenticationv1.UserInfo, path *field.Path) (errs field.ErrorList) {
	source, err := effective.NewResolver(spec)
	refusal := "only an approval or a delegate takes a result: remove it"
	switch {
	case err != nil:
	case source.Innermost().Approval != nil:
		refusal = mayAnswer(source, status, user)
	case source.Innermost().Delegate != nil:
		refusal = mayReport(spec, status)
	}
	if refusal != "" {
		return field.ErrorList{field.Forbidden(path, refusal)}
	}
	if by := spec.Result.CompletedBy; by != "" && by != user.Username {
		errs = append(errs, field.Forbidden(path.Child("completedBy"), "admission records who answered: leave it out"))
	}
	return append(errs, checkOutcome(source.Innermost().Outputs, spec.Result, path)...)
}

// mayAnswer says why a user cannot answer an approval, if that is so.
func mayAnswer(source *effective.Resolver, status *v1alpha1.StageStatus, user authenticationv1.UserInfo) string {
	resolved, halt := source.Resolve(nil, status.AttemptHistory)
	who := *source.Innermost().Approval
	who.Prompt = "" // it may read a large value, which admission cannot wait for
	question, err := approval.Render(&who, resolved.WorkloadLayer().Vars.WithAttempts(status.AttemptHistory))
	if halt != nil || err != nil || status.Phase.Ended() || status.Launch.Stop != nil || source.Spec.Cancel != "" {
		return "the approval is no longer waiting: rerun the run to be asked again"
	}
	inGroup := slices.ContainsFunc(user.Groups, func(group string) bool { return slices.Contains(question.Groups, group) })
	if len(question.Users)+len(question.Groups) > 0 && user.Username != "" && !inGroup && !slices.Contains(question.Users, user.Username) {
		return fmt.Sprintf("%s may not answer this approval: ask %s", user.Username, approval.DescribeApprovers(question))
	}
	return ""
}

// mayReport says why a delegate takes no result, if it does not. Its service may be told of the attempt
// before the Stage's status is, so that cannot be asked to show a launch.
func mayReport(spec *v1alpha1.StageSpec, status *v1alpha1.StageStatus) string {
	switch attempt, current := spec.Result.Attempt, max(status.Attempt, 1); {
	case effective.IsLoop(spec):
		return "a Stage takes one result, and this one is a loop: report each item to its callback"
	case status.Phase.Ended() || status.Launch.Stop != nil || spec.Cancel != "":
		return "the delegate is no longer waited for"
	case attempt != 0 && attempt != current:
		return fmt.Sprintf("it is for attempt %d, and the current one is %d", attempt, current)
	}
	return ""
}

// checkOutcome checks what a result says.
func checkOutcome(declared []v1alpha1.Output, result *v1alpha1.StageResult, path *field.Path) (errs field.ErrorList) {
	if result.Phase != v1alpha1.PhaseSucceeded && result.Phase != v1alpha1.PhaseFailed {
		errs = append(errs, field.Invalid(path.Child("phase"), result.Phase, "use Succeeded, which approves, or Failed"))
	}
	if len(result.Message) > maxResultMessage {
		errs = append(errs, field.TooLong(path.Child("message"), "", maxResultMessage))
	}
	return append(errs, checkAnswers(declared, result, path.Child("outputs"))...)
}

func checkAnswers(declared []v1alpha1.Output, result *v1alpha1.StageResult, path *field.Path) (errs field.ErrorList) {
	var (
		asked []string
		set   outputs.Set
	)
	refuse := func(name, detail string) {
		errs = append(errs, field.Invalid(path.Child(name), field.OmitValueType{}, detail))
	}
	for _, output := range declared {
		if output.Value != nil {
			continue
		}
		asked = append(asked, output.Name)
		typ := cmp.Or(output.Type, v1alpha1.TypeString)
		given, found := result.Outputs[output.Name]
		value, err := expr.FromArgument(given, typ)
		switch {
		case !found && result.Phase == v1alpha1.PhaseSucceeded && output.Default == nil && !output.Optional:
			errs = append(errs, field.Required(path.Child(output.Name), "give "+expr.TypeWithArticle(typ)))
		case !found:
		case err != nil:
			refuse(output.Name, err.Error())
		default:
			if problem := set.Add(output.Name, value); problem != nil {
				refuse(output.Name, problem.Message)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(result.Outputs)) {
		if !slices.Contains(asked, name) && len(errs) <= maxErrors {
			refuse(name, "the stage declares no such output: "+suggest.Advice(name, asked))
		}
	}
	return errs
}
