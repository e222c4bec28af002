// Package resource defines the `resource` workload, which creates, applies, patches, deletes or gets a Kubernetes
// object. Package kinds registers it, and package workload/pod runs it as a pod with the stage's service account.
package resource

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	resourcespec "windlass.dev/windlass/internal/spec/resource"
)

// Definition describes the `resource` workload.
var Definition = kind.Definition{
	Executor:        kind.ExecutorPod,
	Check:           check,
	CheckRemote:     checkRemote,
	CheckOutput:     checkOutput,
	OutputScope:     (*expr.Shape).WithResource,
	UsesParallelism: true,
	CacheLimits:     cacheLimits,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	block := *work.Resource // It is a copy because its manifest is replaced with the parsed one.
	podScope := scope.WithPod()
	for _, f := range resourcespec.Fields(&block, path) {
		c.CheckText(*f.Text, f.Path, podScope)
	}
	c.CheckCondition(block.SuccessCondition, path.Child("successCondition"), scope.WithResource())
	c.CheckCondition(block.FailureCondition, path.Child("failureCondition"), scope.WithResource())
	if block.Manifest != nil {
		manifestPath := path.Child("manifest")
		manifest, err := resourcespec.ParseManifest(*block.Manifest)
		if err != nil {
			c.Report(manifestPath, err)
			return
		}
		block.Manifest = &manifest
		// A manifest that is one expression is a JSON string here. A number or a boolean cannot be a manifest.
		valueType := c.CheckValue(manifest, manifestPath, podScope)
		if expr.IsSafeInCode(valueType) && manifest.Raw[0] == '"' {
			c.Invalidf(manifestPath, "it is %s: give an object, or its YAML text", expr.TypeWithArticle(valueType))
		}
	}
	c.AddErrors(resourcespec.Check(&block, path))
}

func checkRemote(work *v1alpha1.Work) (fieldName, why string) {
	if work.Resource.Owned {
		return "owned", "a run owns only objects of its own namespace; delete the object in finally"
	}
	return "", ""
}

func checkOutput(c kind.Checker, work *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	const example = `"${{ resource.metadata.name }}"`
	switch {
	case kind.IsFileOutput(output):
		c.Invalidf(path, "a resource stage has no files or standard output: use value, as in %s", example)
	case output.Value == nil:
		c.Required(path.Child("value"), "say what to take from the object, as in "+example)
	case work.Resource.Action == v1alpha1.ActionDelete && expr.ValueReads(output.Value).MayRead("resource"):
		c.Invalidf(path.Child("value"), "a delete leaves no resource to read: get it in an earlier stage")
	}
}

func cacheLimits(work *v1alpha1.Work) kind.CacheLimits {
	if work.Resource.Owned {
		return kind.CacheLimits{UncacheableReason: "makes an object that is deleted with its run"}
	}
	return kind.CacheLimits{UnknownInput: "acts on objects whose state cannot be known beforehand"}
}
