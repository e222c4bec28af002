package kinds

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/test/literal"
)

// fieldsThatAreNotWorkloads lists the other fields of v1alpha1.Work, by their JSON names.
var fieldsThatAreNotWorkloads = []string{
	"when", "forEach", "matrix", "parallelism", "failFast", "maxFailures", "retry", "timeout", "locks", "cache",
	"inputs", "outputs", "daemon", "pod", "with", "checkpoint",
}

// workWith returns work in which only one field is set.
func workWith(t *testing.T, field reflect.StructField) *v1alpha1.Work {
	t.Helper()
	work := &v1alpha1.Work{}
	value := reflect.ValueOf(work).Elem().FieldByIndex(field.Index)
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(field.Type.Elem()))
	case reflect.Slice:
		value.Set(reflect.MakeSlice(field.Type, 0, 0))
	case reflect.Map:
		value.Set(reflect.MakeMap(field.Type))
	case reflect.String:
		value.SetString("x")
	case reflect.Bool:
		value.SetBool(true)
	default:
		t.Fatalf("Work.%s must be a pointer, a slice, a map, a string or a bool, so that it can be unset", field.Name)
	}
	return work
}

func TestEveryWorkloadFieldHasAKind(t *testing.T) {
	fieldKinds := []v1alpha1.WorkloadKind{v1alpha1.WorkloadOutputs} // It is a workload only if there is no other.
	for _, field := range reflect.VisibleFields(reflect.TypeFor[v1alpha1.Work]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if slices.Contains(fieldsThatAreNotWorkloads, name) {
			continue
		}
		want := v1alpha1.WorkloadKind(name)
		fieldKinds = append(fieldKinds, want)
		if !slices.Contains(v1alpha1.WorkloadKinds, want) {
			t.Errorf("Work.%s has no kind: add a constant with the value %q to WorkloadKinds in api/v1alpha1/work.go, "+
				"or list the field in this test if it is not a workload", field.Name, name)
		} else if got := workWith(t, field).WorkloadKind(); got != want {
			t.Errorf("work with %s has the kind %q: add its case to Work.HasWorkload in api/v1alpha1/work.go",
				name, got)
		}
	}
	for _, workloadKind := range v1alpha1.WorkloadKinds {
		if !slices.Contains(fieldKinds, workloadKind) {
			t.Errorf("the kind %q is not the JSON name of a field of Work", workloadKind)
		}
	}
}

func TestEveryKindIsRegisteredAndCanRun(t *testing.T) {
	for _, workloadKind := range v1alpha1.WorkloadKinds {
		definition := Get(workloadKind)
		if definition == &noWorkload {
			t.Errorf("the kind %q is not registered: add its case to Get in internal/spec/kinds/kinds.go", workloadKind)
		} else if missing := findMissingField(workloadKind, definition); missing != "" {
			t.Errorf("the definition of the kind %q needs %s", workloadKind, missing)
		}
	}
}

// findMissingField names a field that a definition needs and does not have, or returns "".
func findMissingField(workloadKind v1alpha1.WorkloadKind, definition *kind.Definition) string {
	// The executors have code of their own for these kinds.
	isBuiltIntoExecutor := slices.Contains([]v1alpha1.WorkloadKind{
		v1alpha1.WorkloadSteps, v1alpha1.WorkloadResource, v1alpha1.WorkloadPlugin, v1alpha1.WorkloadDelegate,
	}, workloadKind)
	switch executor := definition.Executor; {
	case executor == "":
		return "an Executor"
	case !slices.Contains(kind.Executors, executor):
		return "its Executor to be listed in kind.Executors"
	case executor == kind.ExecutorInProcess && definition.Evaluate == nil:
		return "Evaluate"
	case executor == kind.ExecutorPod && definition.Container == nil && !isBuiltIntoExecutor:
		return "Container"
	case executor == kind.ExecutorCall && definition.Request == nil && !isBuiltIntoExecutor:
		return "Request"
	case executor != kind.ExecutorNested && definition.Check == nil:
		return "Check"
	case executor != kind.ExecutorNested && definition.CheckOutput == nil && !definition.HasFiles:
		return "CheckOutput, such as kind.RequireOutputValue"
	}
	return ""
}

func TestNoKindSetsAFieldThatItsExecutorIgnores(t *testing.T) {
	for _, workloadKind := range v1alpha1.WorkloadKinds {
		if problem := findUnsupportedField(Get(workloadKind)); problem != "" {
			t.Errorf("the definition of the kind %q sets %s", workloadKind, problem)
		}
	}
}

// findUnsupportedField names a field of a definition that its executor does not honour, and the fix, or returns "".
// With such a field, a workflow could pass admission and then not work.
func findUnsupportedField(definition *kind.Definition) string {
	executor := definition.Executor
	isPod := executor == kind.ExecutorPod
	switch {
	case definition.Evaluate != nil && executor != kind.ExecutorInProcess:
		return "Evaluate, which only ExecutorInProcess calls: remove it"
	case definition.Container != nil && !isPod:
		return "Container, which only ExecutorPod runs: remove it"
	case definition.Request != nil && executor != kind.ExecutorCall:
		return "Request, which only ExecutorCall sends: remove it"
	case definition.HasFiles && !isPod:
		return "HasFiles, but only a pod has files: remove it"
	case definition.IsBatched && executor != kind.ExecutorCall:
		return "IsBatched, but only calls can be batched: remove it"
	case len(definition.BuiltInOutputs) > 0 && isPod:
		return "BuiltInOutputs, but a pod gives only the outputs that its stage declares, so these would never " +
			"arrive: remove it, set HasFiles, and have the stage declare an output, such as one with `stdout: true`"
	case len(definition.BuiltInOutputs) > 0 && executor == kind.ExecutorNested:
		return "BuiltInOutputs, but a nested run gives only the outputs of its workflow: remove it"
	case definition.HasUndeclaredOutputs && (isPod || definition.Request != nil):
		return "HasUndeclaredOutputs, but a pod or a request cannot give outputs of any name: remove it"
	case definition.OutputScope != nil && definition.Container != nil:
		return "OutputScope, but nothing sets those variables for a container: remove it"
	}
	for name := range definition.BuiltInOutputs {
		if definition.Request != nil && name != outputs.StatusCode && name != outputs.Body {
			return "the built-in output " + name + ", but a request gives only statusCode and body: remove it"
		}
	}
	return ""
}

func TestUnsupportedFieldsAreFound(t *testing.T) {
	container, request := Get(v1alpha1.WorkloadContainer).Container, Get(v1alpha1.WorkloadHTTP).Request
	count := map[string]v1alpha1.ValueType{"count": v1alpha1.TypeInteger}
	for want, definition := range map[string]kind.Definition{
		"Evaluate,":                    {Executor: kind.ExecutorPod, Evaluate: Get(v1alpha1.WorkloadSleep).Evaluate},
		"Container,":                   {Executor: kind.ExecutorCall, Container: container},
		"Request,":                     {Executor: kind.ExecutorPod, Request: request},
		"HasFiles,":                    {Executor: kind.ExecutorCall, HasFiles: true},
		"IsBatched,":                   {Executor: kind.ExecutorPod, IsBatched: true},
		"BuiltInOutputs, but a pod":    {Executor: kind.ExecutorPod, BuiltInOutputs: count},
		"BuiltInOutputs, but a nested": {Executor: kind.ExecutorNested, BuiltInOutputs: count},
		"HasUndeclaredOutputs,":        {Executor: kind.ExecutorPod, HasUndeclaredOutputs: true},
		"the built-in output count,":   {Executor: kind.ExecutorCall, Request: request, BuiltInOutputs: count},
		"OutputScope,": {
			Executor: kind.ExecutorPod, Container: container, OutputScope: (*expr.Shape).WithExchange,
		},
	} {
		if got := findUnsupportedField(&definition); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want it to start with %q", got, want)
		}
	}
}

func TestMovesFiles(t *testing.T) {
	for work, want := range map[string]bool{
		`{container: {image: x}}`:                                 false,
		`{container: {image: x}, outputs: [{name: o, value: 1}]}`: false,
		`{container: {image: x}, outputs: [{name: o}]}`:           true,
		`{steps: [{name: a}], inputs: [{name: i, value: 1}]}`:     true,
		`{approval: {}, outputs: [{name: o}]}`:                    false,
		`{outputs: [{name: o}]}`:                                  false,
	} {
		if got := MovesFiles(literal.Decode[v1alpha1.Work](t, work)); got != want {
			t.Errorf("%s: got %t, want %t", work, got, want)
		}
	}
}
