package actions

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/view/runtree"
)

// largeParam is the size above which a value is left out of a resubmission if its default gives it again.
// A default can compute more than a run's spec can hold.
const largeParam = 8 << 10

// paramHistory is what the params of a resubmission are made from.
type paramHistory struct {
	// had holds all the values of the old run, given those in its spec, and changed those for the new run.
	had, given, changed v1alpha1.Values
	// before are the declarations that the old run froze, and declared those that the new run will.
	before, declared []v1alpha1.Param
}

// carryOver returns the params of the new run, and a note on each that is not as it was.
func (h paramHistory) carryOver() (params v1alpha1.Values, notes []string, err error) {
	params = v1alpha1.Values{}
	maps.Copy(params, h.changed)
	differing := slices.Collect(maps.Keys(h.changed))
	var added []string
	for _, param := range h.declared {
		value, had := h.had[param.Name]
		_, given := h.given[param.Name]
		_, changed := h.changed[param.Name]
		switch {
		case changed:
		case !had:
			added = append(added, param.Name)
		case !given && readsAny(param, "params", differing...):
			differing = append(differing, param.Name)
			notes = append(notes, fmt.Sprintf(
				"param %s is computed again, because its default reads a param that has changed", param.Name))
		case given || len(value.Raw) <= largeParam || !h.recomputes(param):
			params[param.Name] = value
		}
	}
	dropped := slices.DeleteFunc(slices.Sorted(maps.Keys(h.had)), func(name string) bool {
		return declaration(h.declared, name) != nil
	})
	if len(dropped) > 0 && len(added) > 0 {
		return nil, nil, runtree.UserErrorf(
			"the Workflow has lost the param %s and gained %s, so one may have been renamed: "+
				"give each new param a value with `windlass resubmit -p %s=VALUE`",
			strings.Join(dropped, ", "), strings.Join(added, ", "), added[0])
	}
	for _, name := range dropped {
		notes = append(notes, fmt.Sprintf("param %s is left out, because the Workflow does not have it any more", name))
	}
	for _, name := range added {
		notes = append(notes, fmt.Sprintf(
			"param %s takes its value from the Workflow, because the old run has none for it", name))
	}
	return params, notes, nil
}

// recomputes reports whether a param's default gives the new run the value that it gave the old one.
func (h paramHistory) recomputes(param v1alpha1.Param) bool {
	old := declaration(h.before, param.Name)
	if old == nil || old.Default == nil || param.Default == nil {
		return false
	}
	return bytes.Equal(old.Default.Raw, param.Default.Raw) && !readsAny(param, "run", "name", "uid", "createdAt")
}

// readsAny reports whether a param's default reads one of some fields of a variable.
func readsAny(param v1alpha1.Param, variable string, fields ...string) bool {
	if param.Default == nil {
		return false
	}
	reads := expr.ValueReads(param.Default)
	return slices.ContainsFunc(fields, func(field string) bool { return reads.MayRead(variable, field) })
}

func declaration(params []v1alpha1.Param, name string) *v1alpha1.Param {
	i := slices.IndexFunc(params, func(param v1alpha1.Param) bool { return param.Name == name })
	if i < 0 {
		return nil
	}
	return &params[i]
}
