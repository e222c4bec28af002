// Package http defines the `http` workload, which sends one HTTP request without a pod of its own.
// Package kinds registers it, package workload/call puts the request in a TaskSet, and the agent sends it.
package http

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Definition describes the `http` workload.
var Definition = kind.Definition{
	Executor:    kind.ExecutorCall,
	Request:     func(work *v1alpha1.Work) *v1alpha1.HTTP { return work.HTTP },
	Check:       check,
	SetDefaults: setDefaults,
	CheckOutput: checkOutput,
	BuiltInOutputs: map[string]v1alpha1.ValueType{
		outputs.StatusCode: v1alpha1.TypeInteger,
		outputs.Body:       v1alpha1.TypeString,
	},
	OutputScope:     (*expr.Shape).WithExchange,
	UsesParallelism: true,
	IsBatched:       true,
}

func check(c kind.Checker, work *v1alpha1.Work, path *field.Path, scope *expr.Shape) {
	c.CheckRequest(work.HTTP, path, scope)
}

func setDefaults(work *v1alpha1.Work) { work.HTTP.Method = cmp.Or(work.HTTP.Method, "GET") }

func checkOutput(c kind.Checker, _ *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	// An output of type artifact that has no value is the response's body.
	isBuiltIn := output.Name == outputs.StatusCode || output.Name == outputs.Body ||
		output.Type == v1alpha1.TypeArtifact
	switch {
	case kind.IsFileOutput(output):
		c.Invalidf(path, `a call has no files or standard output: use value, as in "${{ response.body }}"`)
	case output.Value == nil && !isBuiltIn:
		c.Required(path.Child("value"), `say what to take from the response, as in "${{ response.json.id }}"`)
	}
}
