package trigger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// maxKeyLength is the length above which a concurrency key is shortened, and ends with a hash.
const maxKeyLength = 200

// RunLabels returns the labels that every run of a trigger has.
func RunLabels(workflow *v1alpha1.Workflow, trigger string) map[string]string {
	labels := map[string]string{
		v1alpha1.LabelWorkflow: names.LabelValue(workflow.Name),
		v1alpha1.LabelTrigger:  trigger,
	}
	return scope.AddInstanceLabel(labels, scope.InstanceOf(workflow))
}

// BuildRunForSlot returns the run that a trigger creates for a slot, or nil if the trigger's `when` is false.
func BuildRunForSlot(in Input, slot time.Time) (*v1alpha1.WorkflowRun, error) {
	return in.buildRun(slot)
}

// buildRun returns the run for a slot or a delivery, or nil if `when` is false.
func (in Input) buildRun(scheduledAt time.Time) (*v1alpha1.WorkflowRun, error) {
	runVariables, err := in.buildRunVariables(scheduledAt)
	if err != nil {
		return nil, err
	}
	params, err := in.renderParams(runVariables)
	if err != nil {
		return nil, err
	}
	owner := metav1.NewControllerRef(in.Workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))
	run := &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       runVariables.Namespace,
			Name:            runVariables.Name,
			Labels:          runVariables.Labels,
			Annotations:     runVariables.Annotations,
			OwnerReferences: []metav1.OwnerReference{*owner},
		},
		Spec: v1alpha1.WorkflowRunSpec{
			WorkflowRef:        &v1alpha1.WorkflowRef{Name: in.Workflow.Name},
			Params:             params,
			ScheduledAt:        &runVariables.ScheduledAt,
			TimeZone:           runVariables.TimeZone,
			ServiceAccountName: in.Trigger.Run.ServiceAccountName,
			Priority:           in.Trigger.Run.Priority,
			Execution:          in.Trigger.Run.Execution.DeepCopy(),
		},
	}
	isWanted, key, err := in.evaluateWhenAndKey(params, runVariables)
	if !isWanted {
		return nil, err
	}
	if key != "" {
		run.Annotations[v1alpha1.AnnotationConcurrencyKey] = key
	}
	// This comes after `when`, because an invalid value does no harm in a slot that is skipped.
	if err := in.validateRun(run); err != nil {
		return nil, err
	}
	return run, nil
}

// validateRun checks the values that were computed for a run. The webhooks skip the runs that the manager creates.
func (in Input) validateRun(run *v1alpha1.WorkflowRun) error {
	paramsWithValues := slices.DeleteFunc(slices.Clone(in.Workflow.Spec.Params), func(param v1alpha1.Param) bool {
		return run.Spec.Params[param.Name].Raw == nil
	})
	errs := slices.Concat(
		compile.CheckArguments(paramsWithValues, run.Spec.Params, field.NewPath("params")),
		apivalidation.ValidateObjectMeta(&run.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("run")))
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	return nil
}

func (in Input) runName(scheduledAt time.Time) string {
	if in.delivery != nil {
		return names.DeliveryRun(in.Workflow.Name, in.Trigger.Name, scheduledAt, in.delivery.Nonce)
	}
	return names.SlotRun(in.Workflow.Name, in.Workflow.UID, in.Trigger.Name, scheduledAt)
}

// newVars returns the variables for the trigger's expressions. They include `event` if there is a delivery.
func (in Input) newVars(values *v1alpha1.ExpressionScope) (expr.Vars, error) {
	vars, err := expr.NewVars(values)
	if err == nil && in.delivery != nil {
		vars = vars.WithEvent(in.delivery.Event)
	}
	return vars.WithLimiter(in.Limiter), err
}

// buildRunVariables returns what expressions read as `run`, including the run's rendered labels and annotations.
func (in Input) buildRunVariables(scheduledAt time.Time) (*v1alpha1.RunVariables, error) {
	settings := in.Trigger.Run
	runVariables := &v1alpha1.RunVariables{
		Name:               in.runName(scheduledAt),
		Namespace:          in.Workflow.Namespace,
		CreatedAt:          metav1.NewTime(in.Now.Truncate(time.Second)),
		ScheduledAt:        metav1.NewTime(scheduledAt),
		ServiceAccountName: cmp.Or(settings.ServiceAccountName, "default"),
		Priority:           settings.Priority,
	}
	if cron := in.Trigger.Cron; cron != nil {
		runVariables.TimeZone = cron.TimeZone
	}
	vars, err := in.newVars(&v1alpha1.ExpressionScope{Run: runVariables})
	if err != nil {
		return nil, err
	}
	runVariables.Labels, err = renderMap(vars, settings.Labels, "run.labels")
	if err != nil {
		return nil, err
	}
	runVariables.Annotations, err = renderMap(vars, settings.Annotations, "run.annotations")
	if err != nil {
		return nil, err
	}
	maps.Copy(runVariables.Labels, RunLabels(in.Workflow, in.Trigger.Name))
	return runVariables, nil
}

// renderMap renders the values of a map. The result is never nil. An error starts with the field's name.
func renderMap(vars expr.Vars, entries map[string]string, fieldName string) (map[string]string, error) {
	rendered := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		value, err := vars.Render(entries[key])
		if err != nil {
			return nil, fmt.Errorf("%s[%s]: %w", fieldName, key, err)
		}
		rendered[key] = value
	}
	return rendered, nil
}

// renderParams renders the params that the trigger sets.
func (in Input) renderParams(runVariables *v1alpha1.RunVariables) (v1alpha1.Values, error) {
	params, totalBytes := v1alpha1.Values{}, 0
	for _, param := range in.Workflow.Spec.Params {
		value, found := in.Trigger.Params[param.Name]
		if !found {
			continue
		}
		rendered, err := in.renderParam(param, value, &v1alpha1.ExpressionScope{Run: runVariables})
		if err != nil {
			return nil, fmt.Errorf("params.%s: %w", param.Name, err)
		}
		totalBytes += len(rendered.Value.Raw)
		if totalBytes > compile.MaxSpecSize {
			return nil, fmt.Errorf("params.%s: it takes the run over the limit of 1 MiB", param.Name)
		}
		params[param.Name] = rendered.Value
	}
	return params, nil
}

func (in Input) renderParam(
	param v1alpha1.Param, value v1alpha1.Value, values *v1alpha1.ExpressionScope,
) (v1alpha1.TypedValue, error) {
	var vars expr.Vars
	if expr.HasExpr(string(value.Raw)) {
		var err error
		vars, err = in.newVars(values)
		if err != nil {
			return v1alpha1.TypedValue{}, err
		}
	}
	paramType := cmp.Or(param.Type, v1alpha1.TypeString)
	rendered, err := vars.RenderAs(value, paramType)
	if err != nil {
		return v1alpha1.TypedValue{}, err
	}
	stored, err := expr.ToStored(rendered)
	return v1alpha1.TypedValue{Type: paramType, Value: stored}, err
}

// evaluateWhenAndKey evaluates the trigger's `when`, and if that is true, its `concurrencyKey`.
func (in Input) evaluateWhenAndKey(
	params v1alpha1.Values, runVariables *v1alpha1.RunVariables,
) (isWanted bool, key string, err error) {
	if in.Trigger.When == nil && in.Trigger.ConcurrencyKey == "" {
		return true, "", nil
	}
	vars, err := in.newVars(in.buildScope(params, runVariables))
	if err != nil {
		return false, "", err
	}
	if in.Trigger.When != nil {
		isTrue, err := vars.EvalCondition(*in.Trigger.When)
		if err != nil {
			return false, "", fmt.Errorf("when: %w", err)
		}
		if !isTrue {
			return false, "", nil
		}
	}
	key, err = vars.Render(in.Trigger.ConcurrencyKey)
	if err != nil {
		return false, "", fmt.Errorf("concurrencyKey: %w", err)
	}
	if len(key) > maxKeyLength {
		key = names.Truncate(key, maxKeyLength) + names.Hash(key)
	}
	return true, key, nil
}

// buildScope returns `run`, and the params as far as they are known before the run starts. A param that comes from a
// ConfigMap is left out, and so is a default that cannot be computed without it.
func (in Input) buildScope(params v1alpha1.Values, runVariables *v1alpha1.RunVariables) *v1alpha1.ExpressionScope {
	values := &v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}, Run: runVariables}
	for _, param := range in.Workflow.Spec.Params {
		if value, found := params[param.Name]; found {
			values.Params[param.Name] = v1alpha1.TypedValue{Type: cmp.Or(param.Type, v1alpha1.TypeString), Value: value}
			continue
		}
		// The default does not stand in for a param that the trigger sets, but whose expression has failed.
		if _, isSetByTrigger := in.Trigger.Params[param.Name]; isSetByTrigger || param.Default == nil {
			continue
		}
		if rendered, err := in.renderParam(param, *param.Default, values); err == nil {
			values.Params[param.Name] = rendered
		}
	}
	return values
}
