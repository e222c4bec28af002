// Package delegate defines the `delegate` workload, which posts the stage to a service outside Windlass and waits for
// that service's result. Package kinds registers it, and package workload/call sends the request and reads the result.
package delegate

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the `delegate` workload. It does not count against `parallelism`, since it mostly waits.
var Definition = kind.Definition{
	Executor:    kind.ExecutorCall,
	Check:       check,
	CheckOutput: kind.RefuseFileOutput,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	c.CheckRequest(httpcall.ForDelegate(work.Delegate), path, scope)
	c.CheckText(work.Delegate.Type, path.Child("type"), scope)
	c.CheckText(work.Delegate.Config, path.Child("config"), scope)
}
