package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/resource"
)

// checkResource checks a `resource` block, which may be nil.
func (c *checker) checkResource(written *v1alpha1.Resource, path *field.Path, scope *expr.Shape) {
	if written == nil {
		return
	}
	block := *written
	resource.Walk(&block, path, func(at *field.Path, text *string) { c.checkText(*text, at, scope.WithPod(), nil) })
	c.checkCondition(block.SuccessCondition, path.Child("successCondition"), scope.WithResource())
	c.checkCondition(block.FailureCondition, path.Child("failureCondition"), scope.WithResource())
	if at := path.Child("manifest"); block.Manifest != nil {
		document, err := resource.ParseManifest(*block.Manifest)
		if err != nil {
			c.report(at, err)
			return
		}
		block.Manifest = &document
		if typ := c.checkValue(document, "", at, scope.WithPod()); expr.IsSafeInCode(typ) && document.Raw[0] == '"' {
			c.invalidf(at, "it is %s: give an object, or its YAML text", expr.TypeWithArticle(typ))
		}
	}
	c.errs = append(c.errs, resource.Check(&block, path)...)
}

func (c *checker) checkResourceOutput(block *v1alpha1.Resource, output v1alpha1.Output, path *field.Path) {
	switch {
	case output.Path != "" || output.Stdout:
		c.invalidf(path, `a resource stage has no files or standard output: use value, as in "${{ resource.metadata.name }}"`)
	case output.Value == nil:
		c.required(path.Child("value"), `say what to take from the object, as in "${{ resource.metadata.name }}"`)
	case block.Action == v1alpha1.ActionDelete && expr.ValueReads(output.Value).MayRead("resource"):
		c.invalidf(path.Child("value"), "a delete leaves no resource to read: get it in an earlier stage")
	}
}
