package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// checkOutputs checks a stage's `outputs`, which are at path.
func (c *checker) checkOutputs(work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	seen := nameSet{}
	for i, output := range work.Outputs {
		outputPath := path.Index(i)
		c.checkIdentifier(output.Name, outputPath.Child("name"))
		c.checkUnique(seen, output.Name, outputPath.Child("name"))
		c.checkOutputSource(work, output, outputPath)
		c.checkArtifactOutput(work, output, outputPath, scope.WithAttempts().WithPod())
		c.checkText(output.Path, outputPath.Child("path"), scope.WithAttempts(), nil)
		c.checkWorkspacePath(work, output.Path, outputPath.Child("path"))
		typ := c.checkValueType(declaredType(work, output), outputPath.Child("type"))
		if output.Value != nil {
			c.checkValue(*output.Value, typ, outputPath.Child("value"), outputScope(work, scope))
		}
		if output.Default != nil {
			c.checkValue(*output.Default, typ, outputPath.Child("default"), scope)
		}
	}
}

// checkOutputSource checks where an output gets its value from. Each kind of workload has its own rules for that.
func (c *checker) checkOutputSource(work *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	if output.Path != "" && output.Stdout || kind.IsFileOutput(output) && output.Value != nil {
		c.invalidf(path, "an output has one source: keep only one of path, stdout and value")
	} else if checkOutput := kinds.Of(work).CheckOutput; checkOutput != nil {
		checkOutput(kindChecker{c}, work, output, path)
	}
}

// checkGraphOutputs checks the `outputs` of a workflow, or of a template with stages.
func (c *checker) checkGraphOutputs(plan *Plan) {
	seen := nameSet{}
	for i, output := range plan.Outputs {
		path := plan.path.Child("outputs").Index(i)
		c.checkIdentifier(output.Name, path.Child("name"))
		c.checkUnique(seen, output.Name, path.Child("name"))
		declared := plan.outputTypes[output.Name]
		if output.Value == nil {
			c.required(path.Child("value"), `give a value, as in "${{ stages.build.outputs.digest }}"`)
		} else {
			c.checkGraphOutputValue(*output.Value, declared, path.Child("value"), plan.shapes.outputsScope)
		}
		if output.Default != nil {
			c.checkGraphOutputValue(*output.Default, declared, path.Child("default"), plan.shapes.outputsScope)
		}
	}
}

// checkGraphOutputValue is stricter than checkValue. A run does not convert a graph's outputs, so the value must have
// the declared type already. The one exception is an integer for a number.
func (c *checker) checkGraphOutputValue(
	value v1alpha1.Value, declared v1alpha1.ValueType, path *field.Path, scope *expr.Shape,
) {
	actual := c.checkValue(value, "", path, scope)
	isIntegerForNumber := actual == v1alpha1.TypeInteger && declared == v1alpha1.TypeNumber
	if actual != "" && declared != "" && actual != declared && !isIntegerForNumber {
		c.reportWrongType(path, actual, declared)
	}
}
