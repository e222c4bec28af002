package compile

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// RenderFailedTTL renders the `ttl` of a run that has ended before it began, and so has not succeeded.
// The workflow may not compile, and some params may have no value. The result is nil only if the
// workflow has no `ttl.failed`, or if that reads something which is missing.
func RenderFailedTTL(workflow *v1alpha1.WorkflowSpec, given v1alpha1.Values, run *v1alpha1.RunVariables) *v1alpha1.TTL {
	if workflow.TTL == nil || workflow.TTL.Failed == "" {
		return nil
	}
	scope := &v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}, Run: run}
	given = ResolveArguments(workflow.Params, given, nil)
	size := 0
	for _, param := range workflow.Params {
		value, err := bindParam(param, given, scope, nil)
		if err != nil {
			continue
		}
		encoded, err := expr.ToJSON(value)
		size += len(encoded.Raw)
		if err != nil || size > expr.MaxValueSize {
			break
		}
		scope.Params[param.Name] = v1alpha1.TypedValue{Type: paramType(param), Value: encoded}
	}
	vars, err := expr.NewVars(scope)
	if err != nil {
		return nil
	}
	length, err := vars.RenderDuration(workflow.TTL.Failed, 0)
	if err != nil {
		return nil
	}
	return &v1alpha1.TTL{Failed: v1alpha1.Duration(length.String())}
}
