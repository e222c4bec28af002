package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// kindChecker implements kind.Checker, through which the package of a workload kind uses the compiler's checks.
// That interface documents the methods.
type kindChecker struct{ checker *checker }

func (k kindChecker) Invalidf(path *field.Path, format string, args ...any) {
	k.checker.invalidf(path, format, args...)
}

func (k kindChecker) Required(path *field.Path, fix string) { k.checker.required(path, fix) }

func (k kindChecker) Report(path *field.Path, err error) { k.checker.report(path, err) }

func (k kindChecker) AddErrors(errs field.ErrorList) {
	k.checker.errs = append(k.checker.errs, errs...)
}

func (k kindChecker) CheckText(text string, path *field.Path, scope *expr.Shape) {
	k.checker.checkText(text, path, scope, nil)
}

func (k kindChecker) CheckDuration(duration v1alpha1.Duration, path *field.Path, scope *expr.Shape) {
	k.checker.checkDuration(duration, path, scope)
}

func (k kindChecker) CheckCondition(condition *v1alpha1.Condition, path *field.Path, scope *expr.Shape) {
	k.checker.checkCondition(condition, path, scope)
}

func (k kindChecker) CheckValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape) v1alpha1.ValueType {
	return k.checker.checkValue(value, "", path, scope)
}

func (k kindChecker) CheckSentValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	k.checker.checkSentValue(value, path, scope)
}

func (k kindChecker) CheckContainer(
	work *v1alpha1.Work, container *v1alpha1.Container, path *field.Path, scope *expr.Shape,
) {
	k.checker.checkContainer(work, container, path, scope)
}

func (k kindChecker) CheckRequest(request *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	k.checker.checkHTTP(request, path, scope)
}

func (k kindChecker) CheckUnique(seen map[string]*field.Path, name string, path *field.Path) {
	k.checker.checkUnique(seen, name, path)
}

func (kindChecker) BuiltInOutputs(work *v1alpha1.Work) map[string]v1alpha1.ValueType {
	return kinds.Of(work).BuiltInOutputs
}
