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

const maxKeyLength = 200

// RunLabels returns the labels that every run of a trigger has.
func RunLabels(workflow *v1alpha1.Workflow, trigger string) map[string]string {
	return scope.AddInstanceLabel(map[string]string{v1alpha1.LabelWorkflow: names.LabelValue(workflow.Name), v1alpha1.LabelTrigger: trigger}, scope.InstanceOf(workflow))
}

func (in Input) runName(slot time.Time) string {
	if in.delivery != nil {
		return names.DeliveryRun(in.Workflow.Name, in.Trigger.Name, slot, in.delivery.Nonce)
	}
	return names.SlotRun(in.Workflow.Name, in.Workflow.UID, in.Trigger.Name, slot)
}

// vars returns the values of a scope, with `event` if there is a delivery.
func (in Input) vars(scope *v1alpha1.ExpressionScope) (expr.Vars, error) {
	vars, err := expr.NewVars(scope)
	if err == nil && in.delivery != nil {
		vars = vars.WithEvent(in.delivery.Event)
	}
	return vars.WithLimiter(in.Limiter), err
}

// BuildRunForSlot returns the run that a trigger makes for a slot, or nil if its `when` is false.
func BuildRunForSlot(in Input, slot time.Time) (*v1alpha1.WorkflowRun, error) { return in.build(slot) }

// build returns the run of a slot, or nil if `when` is false. No webhook will see the run, so whatever
// is computed is checked here.
func (in Input) build(slot time.Time) (*v1alpha1.WorkflowRun, error) {
	facts, err := in.facts(slot)
	if err != nil {
		return nil, err
	}
	given, err := in.arguments(facts)
	if err != nil {
		return nil, err
	}
	run := &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: facts.Namespace, Name: facts.Name, Labels: facts.Labels, Annotations: facts.Annotations,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(in.Workflow, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflow))},
		},
		Spec: v1alpha1.WorkflowRunSpec{
			WorkflowRef: &v1alpha1.WorkflowRef{Name: in.Workflow.Name}, Params: given, ScheduledAt: &facts.ScheduledAt,
			TimeZone:           facts.TimeZone,
			ServiceAccountName: in.Trigger.Run.ServiceAccountName, Priority: in.Trigger.Run.Priority, Execution: in.Trigger.Run.Execution.DeepCopy(),
		},
	}
	if wanted, err := in.gate(run, facts); !wanted {
		return nil, err
	}
	// A value that is not allowed does no harm in a slot that `when` passes over.
	declared := slices.DeleteFunc(slices.Clone(in.Workflow.Spec.Params), func(param v1alpha1.Param) bool { return given[param.Name].Raw == nil })
	errs := slices.Concat(compile.CheckArguments(declared, given, field.NewPath("params")),
		apivalidation.ValidateObjectMeta(&run.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("run")))
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return run, nil
}

// facts returns what expressions read as `run`.
func (in Input) facts(slot time.Time) (*v1alpha1.RunVariables, error) {
	settings := in.Trigger.Run
	facts := &v1alpha1.RunVariables{
		Name: in.runName(slot), Namespace: in.Workflow.Namespace,
		CreatedAt: metav1.NewTime(in.Now.Truncate(time.Second)), ScheduledAt: metav1.NewTime(slot),
		ServiceAccountName: cmp.Or(settings.ServiceAccountName, "default"), Priority: settings.Priority,
	}
	if cron := in.Trigger.Cron; cron != nil {
		facts.TimeZone = cron.TimeZone
	}
	vars, err := in.vars(&v1alpha1.ExpressionScope{Run: facts})
	if err != nil {
		return nil, err
	}
	if facts.Labels, err = renderEntries(vars, settings.Labels); err != nil {
		return nil, fmt.Errorf("run.labels%w", err)
	}
	if facts.Annotations, err = renderEntries(vars, settings.Annotations); err != nil {
		return nil, fmt.Errorf("run.annotations%w", err)
	}
	maps.Copy(facts.Labels, RunLabels(in.Workflow, in.Trigger.Name))
	return facts, nil
}

func renderEntries(vars expr.Vars, entries map[string]string) (rendered map[string]string, err error) {
	rendered = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if rendered[key], err = vars.Render(entries[key]); err != nil {
			return nil, fmt.Errorf("[%s]: %w", key, err)
		}
	}
	return rendered, nil
}

// arguments renders the trigger's params.
func (in Input) arguments(facts *v1alpha1.RunVariables) (v1alpha1.Values, error) {
	given, size := v1alpha1.Values{}, 0
	for _, param := range in.Workflow.Spec.Params {
		value, found := in.Trigger.Params[param.Name]
		if !found {
			continue
		}
		rendered, err := in.renderParam(param, value, &v1alpha1.ExpressionScope{Run: facts})
		if err != nil {
			return nil, fmt.Errorf("params.%s: %w", param.Name, err)
		}
		if size += len(rendered.Value.Raw); size > compile.MaxSpecSize {
			return nil, fmt.Errorf("params.%s: it takes the run over the limit of 1 MiB", param.Name)
		}
		given[param.Name] = rendered.Value
	}
	return given, nil
}

func (in Input) renderParam(param v1alpha1.Param, value v1alpha1.Value, scope *v1alpha1.ExpressionScope) (typed v1alpha1.TypedValue, err error) {
	var vars expr.Vars
	if expr.HasExpr(string(value.Raw)) {
		if vars, err = in.vars(scope); err != nil {
			return typed, err
		}
	}
	typed.Type = cmp.Or(param.Type, v1alpha1.TypeString)
	rendered, err := vars.RenderAs(value, typed.Type)
	if err == nil {
		typed.Value, err = expr.ToStored(rendered)
	}
	return typed, err
}

// gate evaluates `when`, and gives a run that is wanted its concurrency key.
func (in Input) gate(run *v1alpha1.WorkflowRun, facts *v1alpha1.RunVariables) (wanted bool, err error) {
	if in.Trigger.When == nil && in.Trigger.ConcurrencyKey == "" {
		return true, nil
	}
	vars, err := in.vars(in.scope(run.Spec.Params, facts))
	if err != nil {
		return false, err
	}
	if in.Trigger.When != nil {
		if wanted, err = vars.EvalCondition(*in.Trigger.When); err != nil {
			return false, fmt.Errorf("when: %w", err)
		} else if !wanted {
			return false, nil
		}
	}
	key, err := vars.Render(in.Trigger.ConcurrencyKey)
	if err != nil {
		return false, fmt.Errorf("concurrencyKey: %w", err)
	}
	if len(key) > maxKeyLength {
		key = names.Truncate(key, maxKeyLength) + names.Hash(key)
	}
	if key != "" {
		run.Annotations[v1alpha1.AnnotationConcurrencyKey] = key
	}
	return true, nil
}

// scope holds the params as far as they are known before the run starts. One that comes from a
// ConfigMap is absent, and so is a default that cannot be computed without it.
func (in Input) scope(given v1alpha1.Values, facts *v1alpha1.RunVariables) *v1alpha1.ExpressionScope {
	scope := &v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}, Run: facts}
	for _, param := range in.Workflow.Spec.Params {
		if value, found := given[param.Name]; found {
			scope.Params[param.Name] = v1alpha1.TypedValue{Type: cmp.Or(param.Type, v1alpha1.TypeString), Value: value}
		} else if _, set := in.Trigger.Params[param.Name]; !set && param.Default != nil {
			if typed, err := in.renderParam(param, *param.Default, scope); err == nil {
				scope.Params[param.Name] = typed
			}
		}
	}
	return scope
}
