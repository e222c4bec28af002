package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

func (c *checker) checkOutputs(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	seen := nameSet{}
	for i, output := range work.Outputs {
		at := path.Index(i)
		c.checkIdentifier(output.Name, at.Child("name"))
		c.checkUnique(seen, output.Name, at.Child("name"))
		c.checkOutputSource(work, output, at)
		c.checkArtifactOutput(work, output, at, scope.WithAttempts().WithPod())
		c.checkText(output.Path, at.Child("path"), scope.WithAttempts(), nil)
		c.checkWorkspacePath(work, output.Path, at.Child("path"))
		typ := c.checkValueType(declaredType(work, output), at.Child("type"))
		if output.Value != nil {
			c.checkValue(*output.Value, typ, at.Child("value"), outputScope(work, scope))
		}
		if output.Default != nil {
			c.checkValue(*output.Default, typ, at.Child("default"), scope)
		}
	}
}

func (c *checker) checkOutputSource(work *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	fromPod := output.Path != "" || output.Stdout
	builtIn := output.Name == outputs.StatusCode || output.Name == outputs.Body || output.Type == v1alpha1.TypeArtifact
	switch {
	case output.Path != "" && output.Stdout || fromPod && output.Value != nil:
		c.invalidf(path, "an output has one source: keep only one of path, stdout and value")
	case work.Fail != "":
		c.invalidf(path, "a stage that fails has no outputs: remove this")
	case work.Resource != nil:
		c.checkResourceOutput(work.Resource, output, path)
	case work.HasContainers() || workloads(work) == nil:
	case work.HTTP == nil && fromPod:
		c.invalidf(path, "only a container has files or standard output: use value")
	case work.Approval != nil, work.Plugin != nil, work.Delegate != nil:
	case work.HTTP == nil && output.Value == nil:
		c.required(path.Child("value"), "a sleep produces nothing by itself: give a value")
	case work.HTTP == nil:
	case fromPod:
		c.invalidf(path, `a call has no files or standard output: use value, as in "${{ response.body }}"`)
	case output.Value == nil && !builtIn:
		c.required(path.Child("value"), `say what to take from the response, as in "${{ response.json.id }}"`)
	}
}

func (c *checker) checkGraphOutputs(declared []v1alpha1.WorkflowOutput, path *field.Path, plan *Plan) {
	seen := nameSet{}
	// A graph's outputs are not converted, so a declared type only says what the value is.
	check := func(value v1alpha1.Value, declared v1alpha1.ValueType, at *field.Path) {
		typ := c.checkValue(value, "", at, plan.shapes.outputsScope)
		if typ != "" && declared != "" && typ != declared && (typ != v1alpha1.TypeInteger || declared != v1alpha1.TypeNumber) {
			c.invalidf(at, wrongTypeFormat, expr.TypeWithArticle(typ), declared)
		}
	}
	for i, output := range declared {
		at := path.Index(i)
		c.checkIdentifier(output.Name, at.Child("name"))
		c.checkUnique(seen, output.Name, at.Child("name"))
		if output.Value == nil {
			c.required(at.Child("value"), `give a value, as in "${{ stages.build.outputs.digest }}"`)
		} else {
			check(*output.Value, plan.outputTypes[output.Name], at.Child("value"))
		}
		if output.Default != nil {
			check(*output.Default, plan.outputTypes[output.Name], at.Child("default"))
		}
	}
}
