package compile

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// RenderFailedTTL renders `ttl.failed` for a run that has failed before it could start. The workflow may not compile,
// and some of its params may have no value, so it uses the params that it can bind. It returns nil if the workflow has
// no `ttl.failed`, or if that cannot be rendered.
func RenderFailedTTL(
	workflow *v1alpha1.WorkflowSpec, arguments v1alpha1.Values, run *v1alpha1.RunVariables, limiter *expr.Limiter,
) *v1alpha1.TTL {
	if workflow.TTL == nil || workflow.TTL.Failed == "" {
		return nil
	}
	b := newBinder(ResolveArguments(workflow.Params, arguments, nil), run)
	b.limiter = limiter
	totalSize := 0
	for _, param := range workflow.Params {
		value, err := b.evaluate(param)
		if err != nil {
			continue
		}
		encoded, err := expr.ToJSON(value)
		totalSize += len(encoded.Raw)
		if err != nil || totalSize > expr.MaxValueSize {
			break
		}
		b.scope.Params[param.Name] = v1alpha1.TypedValue{Type: paramType(param), Value: encoded}
	}
	vars, err := expr.NewVars(b.scope)
	if err != nil {
		return nil
	}
	ttl, err := vars.WithLimiter(limiter).RenderDuration(workflow.TTL.Failed, 0)
	if err != nil {
		return nil
	}
	return &v1alpha1.TTL{Failed: v1alpha1.Duration(ttl.String())}
}
