package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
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
	if output.Path != "" && output.Stdout || kind.IsFileOutput(output) && output.Value != nil {
		c.invalidf(path, "an output has one source: keep only one of path, stdout and value")
	} else if checkOutput := kinds.Of(work).CheckOutput; checkOutput != nil {
		checkOutput(kindChecker{c}, work, output, path)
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
