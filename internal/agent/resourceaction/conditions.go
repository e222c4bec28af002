package resourceaction

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// constantVariables start the paths that an expression can read whose values do not change while the job waits.
var constantVariables = []string{"params.", "stages.", "run.", "item.", "last."}

// checkConditions makes content the value of `resource`, and reports whether the stage has succeeded. It returns an
// error if failureCondition holds.
func (a *action) checkConditions(content map[string]any) (bool, error) {
	data, _ := json.Marshal(content) // It was decoded from JSON.
	value, err := expr.ParseJSON(data)
	if err != nil {
		return false, erroredf(v1alpha1.ReasonExpression, "%s cannot be read: %v", a.target.describe(), err)
	}
	a.vars = a.vars.WithResource(value)
	if condition := a.job.FailureCondition; condition != nil {
		holds, _, err := a.evaluate("failureCondition", *condition)
		if err != nil {
			return false, err
		}
		if holds {
			return false, failedf(v1alpha1.ReasonResourceFailed,
				"failureCondition holds for %s: %s", a.describeResource(), *condition)
		}
	}
	if a.job.SuccessCondition == nil {
		return true, nil
	}
	holds, missing, err := a.evaluate("successCondition", *a.job.SuccessCondition)
	a.waitingFor = "successCondition to hold for " + a.describeResource()
	if missing != "" {
		a.waitingFor += ", in which " + missing + " is absent"
	}
	return holds, err
}

// checkConditionsOnList is checkConditions for a selector. `resource.items` lists the objects, sorted by name.
func (a *action) checkConditionsOnList(objects objectList) (bool, error) {
	slices.SortFunc(objects, func(x, y *unstructured.Unstructured) int {
		return strings.Compare(x.GetName(), y.GetName())
	})
	items := make([]map[string]any, len(objects))
	for i, object := range objects {
		items[i] = object.Object
	}
	return a.checkConditions(map[string]any{"items": items})
}

// describeResource names the value of `resource` in a message.
func (a *action) describeResource() string {
	if a.target.Selector != "" {
		return "the list of " + a.target.describe()
	}
	return a.target.describe()
}

// evaluate evaluates the condition in the named field. If the condition reads something that the object does not have
// yet, such as its status, it does not hold, and missing says what it read. Reading a missing parameter or output is an
// error, because waiting would not help.
func (a *action) evaluate(field string, condition v1alpha1.Condition) (holds bool, missing string, err error) {
	holds, err = a.vars.EvalCondition(condition)
	if err == nil {
		return holds, "", nil
	}
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok && !isConstant(absent.Path) {
		return false, absent.Path, nil
	}
	// CEL has no error type for an index that is out of range.
	if strings.Contains(err.Error(), "index out of bounds") || strings.Contains(err.Error(), "out of range in list") {
		return false, "an entry of a list", nil
	}
	return false, "", erroredf(v1alpha1.ReasonExpression, "%s: %v", field, err)
}

func isConstant(path string) bool {
	return slices.ContainsFunc(constantVariables, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}
