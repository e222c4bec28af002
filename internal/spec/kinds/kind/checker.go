package kind

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Checker is the part of the compiler that a kind uses to validate its block. Package compile implements it.
// It collects errors, so a kind reports every mistake that it finds and returns nothing.
// The methods that take a scope type-check the expressions in a field, and record what they read.
type Checker interface {
	// Invalidf reports that a field has a wrong value. The message should end with the fix.
	Invalidf(path *field.Path, format string, args ...any)
	// Required reports that a field is missing.
	Required(path *field.Path, fix string)
	// Report reports err as a wrong value of a field. A nil error is ignored.
	Report(path *field.Path, err error)
	// AddErrors reports errors that already have their paths.
	AddErrors(errs field.ErrorList)

	// CheckText checks a string that may hold expressions.
	CheckText(text string, path *field.Path, scope *expr.Shape)
	// CheckDuration checks a length of time, which may be an expression.
	CheckDuration(duration v1alpha1.Duration, path *field.Path, scope *expr.Shape)
	// CheckCondition checks a condition, which may be nil.
	CheckCondition(condition *v1alpha1.Condition, path *field.Path, scope *expr.Shape)
	// CheckValue checks a field that takes any JSON value. It returns the value's type, or "" if that is not known.
	CheckValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape) v1alpha1.ValueType
	// CheckSentValue checks a JSON value that is sent out of Windlass, and so cannot be an artifact.
	CheckSentValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape)
	// CheckContainer checks one of the containers that do the work. It makes sure that no value can become code.
	CheckContainer(work *v1alpha1.Work, container *v1alpha1.Container, path *field.Path, scope *expr.Shape)
	// CheckRequest checks an HTTP request.
	CheckRequest(request *v1alpha1.HTTP, path *field.Path, scope *expr.Shape)
	// CheckUnique reports a name that is in seen already, and otherwise adds it.
	CheckUnique(seen map[string]*field.Path, name string, path *field.Path)

	// BuiltInOutputs returns the Definition.BuiltInOutputs of the work's kind, for checks that several kinds share.
	BuiltInOutputs(work *v1alpha1.Work) map[string]v1alpha1.ValueType
}

// IsFileOutput reports whether an output is declared to be read from a file or from standard output.
func IsFileOutput(output v1alpha1.Output) bool { return output.Path != "" || output.Stdout }

// RefuseFileOutput is a Definition.CheckOutput for a kind that has no files, but supplies declared outputs by name.
func RefuseFileOutput(c Checker, _ *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	if IsFileOutput(output) {
		c.Invalidf(path, "only a container has files or standard output: use value")
	}
}

// RequireOutputValue is a Definition.CheckOutput for a kind whose declared outputs must each have a `value`.
func RequireOutputValue(c Checker, work *v1alpha1.Work, output v1alpha1.Output, path *field.Path) {
	RefuseFileOutput(c, work, output, path)
	if IsFileOutput(output) || output.Value != nil {
		return
	}
	workloadKind, builtIn := work.WorkloadKind(), c.BuiltInOutputs(work)
	_, isBuiltIn := builtIn[output.Name]
	switch {
	case isBuiltIn:
		c.Invalidf(path, "the output %s is built into the %s workload: remove this entry", output.Name, workloadKind)
	case len(builtIn) > 0:
		message := fmt.Sprintf("the %s workload has no built-in output of this name: give a value", workloadKind)
		c.Required(path.Child("value"), message)
	default:
		message := fmt.Sprintf("the %s workload produces nothing by itself: give a value", workloadKind)
		c.Required(path.Child("value"), message)
	}
}
