package actions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/view/runtree"
)

// largeParamSize is the size above which a resubmission leaves a value out, provided that the param's default computes
// it again. A default can compute more than a run's spec can hold.
const largeParamSize = 8 << 10

// StringValues converts text from a command line or a form to JSON strings. Admission accepts a string for a param or
// an output of any type, if it parses as that type.
func StringValues(texts map[string]string) v1alpha1.Values {
	values := v1alpha1.Values{}
	for name, text := range texts {
		raw, _ := json.Marshal(text) // A string always encodes.
		values[name] = v1alpha1.Value{Raw: raw}
	}
	return values
}

// paramSources holds everything that the params of a resubmission are computed from.
type paramSources struct {
	// oldValues has all the values of the old run, including those that came from defaults.
	oldValues v1alpha1.Values
	// oldArguments has the values in the old run's spec.
	oldArguments v1alpha1.Values
	// overrides has the values that the user gives for the new run.
	overrides v1alpha1.Values
	// oldDeclarations are the params of the workflow that the old run froze.
	oldDeclarations []v1alpha1.Param
	// newDeclarations are the params of the workflow that the new run will follow.
	newDeclarations []v1alpha1.Param
}

// buildParams returns the params of the new run. It also returns a note for each param that differs from the old
// run's although the user did not override it.
func (s paramSources) buildParams() (params v1alpha1.Values, notes []string, err error) {
	params = v1alpha1.Values{}
	maps.Copy(params, s.overrides)
	changedNames := slices.Collect(maps.Keys(s.overrides))
	var addedNames []string
	for _, param := range s.newDeclarations {
		if _, isOverridden := s.overrides[param.Name]; isOverridden {
			continue
		}
		oldValue, hadValue := s.oldValues[param.Name]
		_, wasArgument := s.oldArguments[param.Name]
		switch {
		case !hadValue:
			addedNames = append(addedNames, param.Name)
		case !wasArgument && defaultReadsAny(param, "params", changedNames...):
			changedNames = append(changedNames, param.Name)
			notes = append(notes, fmt.Sprintf(
				"param %s is computed again, because its default reads a param that has changed", param.Name))
		case wasArgument || len(oldValue.Raw) <= largeParamSize || !s.defaultGivesOldValue(param):
			params[param.Name] = oldValue
		}
	}

	removedNames := slices.DeleteFunc(slices.Sorted(maps.Keys(s.oldValues)), func(name string) bool {
		return findParam(s.newDeclarations, name) != nil
	})
	if len(removedNames) > 0 && len(addedNames) > 0 {
		return nil, nil, runtree.UserErrorf(
			"the Workflow has lost the param %s and gained %s, so one may have been renamed: "+
				"give each new param a value with `windlass resubmit -p %s=VALUE`",
			strings.Join(removedNames, ", "), strings.Join(addedNames, ", "), addedNames[0])
	}
	for _, name := range removedNames {
		notes = append(notes, fmt.Sprintf("param %s is left out, because the Workflow does not have it any more", name))
	}
	for _, name := range addedNames {
		notes = append(notes, fmt.Sprintf(
			"param %s takes its value from the Workflow, because the old run has none for it", name))
	}
	return params, notes, nil
}

// defaultGivesOldValue reports whether a param's default is unchanged and does not depend on the run's identity.
func (s paramSources) defaultGivesOldValue(param v1alpha1.Param) bool {
	old := findParam(s.oldDeclarations, param.Name)
	if old == nil || old.Default == nil || param.Default == nil {
		return false
	}
	readsIdentity := defaultReadsAny(param, "run", "name", "uid", "createdAt")
	return bytes.Equal(old.Default.Raw, param.Default.Raw) && !readsIdentity
}

// defaultReadsAny reports whether a param's default may read one of the given fields of a variable.
func defaultReadsAny(param v1alpha1.Param, variable string, fields ...string) bool {
	if param.Default == nil {
		return false
	}
	reads := expr.ValueReads(param.Default)
	return slices.ContainsFunc(fields, func(field string) bool { return reads.MayRead(variable, field) })
}

func findParam(params []v1alpha1.Param, name string) *v1alpha1.Param {
	i := slices.IndexFunc(params, func(param v1alpha1.Param) bool { return param.Name == name })
	if i < 0 {
		return nil
	}
	return &params[i]
}
