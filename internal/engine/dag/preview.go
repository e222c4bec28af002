package dag

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// PreviewStageSpec returns the spec that a stage's Stage would have, before the run has begun. Its scope has the params
// and `run`, and nothing of the other stages. It shares memory with the plan.
func (in *Input) PreviewStageSpec(node *compile.Node) (*v1alpha1.StageSpec, error) {
	w := &walk{in: *in}
	spec, err := w.spec(node, v1alpha1.ExpressionScope{Params: in.Params, Run: in.Run})
	return &spec, err
}
