// Package plugin defines the `plugin` workload, which is a task for an executor plugin.
// Package kinds registers it, package workload/call puts the task in a TaskSet, and the agent hands it to the plugin.
package plugin

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Definition describes the `plugin` workload.
var Definition = kind.Definition{
	Executor:             kind.ExecutorCall,
	Check:                check,
	CheckOutput:          checkOutput,
	BuiltInOutputs:       map[string]v1alpha1.ValueType{outputs.PluginResult: v1alpha1.TypeString},
	HasUndeclaredOutputs: true,
	UsesParallelism:      true,
	IsBatched:            true,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	if len(work.Plugin) != 1 {
		c.Invalidf(path, "it has exactly one key, the plugin's name, as in {slack: {text: hello}}")
	}
	for _, name := range slices.Sorted(maps.Keys(work.Plugin)) {
		c.CheckSentValue(work.Plugin[name], path.Child(name), scope)
	}
}

func checkOutput(c kind.Checker, work *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	kind.RefuseFileOutput(c, work, output, path)
	if output.Type == v1alpha1.TypeArtifact && output.Value == nil && !output.Stdout {
		c.Invalidf(path.Child("type"), "a plugin gives only values: choose another type")
	}
}
