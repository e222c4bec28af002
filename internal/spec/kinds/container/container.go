// Package container defines the `container` workload, which runs one container in a pod.
// Package kinds registers it, and package workload/pod builds and observes the pod.
package container

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

// Definition describes the `container` workload.
var Definition = kind.Definition{
	Executor:        kind.ExecutorPod,
	Container:       func(work *v1alpha1.Work) *v1alpha1.Container { return work.Container },
	Check:           check,
	HasFiles:        true,
	UsesParallelism: true,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	if name := work.Container.Name; name != "" && name != v1alpha1.MainContainer {
		c.Invalidf(path.Child("name"),
			"a stage's container is always named %s: leave the name out", v1alpha1.MainContainer)
	}
	c.CheckContainer(work, work.Container, path, scope.WithPod())
}
