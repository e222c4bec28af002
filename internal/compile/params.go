package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/suggest"
)

// paramType is a param's type, or "" if it names none that exists.
func paramType(param v1alpha1.Param) v1alpha1.ValueType {
	return (&checker{}).valueType(cmp.Or(param.Type, v1alpha1.TypeString), nil)
}

// params checks declarations. A default may read `run` and the params above it.
func (c *checker) params(plan *Plan, path *field.Path) map[string]*expr.Shape {
	shapes, seen := map[string]*expr.Shape{}, nameSet{}
	above := expr.ScopeShape(shapes, nil)
	for i, param := range plan.Spec.Params {
		at := path.Index(i)
		c.identifier(param.Name, at.Child("name"))
		c.valueType(param.Type, at.Child("type"))
		typ := paramType(param)
		for j, choice := range param.Enum {
			_, err := expr.FromArgument(choice, typ)
			c.report(at.Child("enum").Index(j), err)
		}
		if param.Default != nil {
			c.value(*param.Default, typ, at.Child("default"), above)
			// A computed default is left for the run: each may spend a whole cost budget.
			if value, err := expr.FromArgument(*param.Default, typ); err == nil && !expr.HasExpr(string(param.Default.Raw)) {
				c.report(at.Child("default"), inEnum(value, param))
			}
		}
		plan.defaultReads = append(plan.defaultReads, c.takeReads())
		if c.unique(seen, param.Name, at.Child("name")) {
			shapes[param.Name] = expr.ShapeOf(typ)
		}
	}
	return shapes
}

func inEnum(value ref.Val, param v1alpha1.Param) error {
	var choices []string
	for _, choice := range param.Enum {
		allowed, err := expr.FromArgument(choice, paramType(param))
		if err != nil || allowed.Equal(value) == types.True {
			return nil //nolint:nilerr // a bad enum is reported at its own path
		}
		choices = append(choices, string(choice.Raw))
	}
	if choices == nil {
		return nil
	}
	return fmt.Errorf("%s is not allowed: use one of %s", expr.Describe(value), strings.Join(choices, ", "))
}

// Arguments checks the values that a run gives against the declared params.
func Arguments(params []v1alpha1.Param, given v1alpha1.Values, path *field.Path) field.ErrorList {
	c, declared := &checker{}, map[string]bool{}
	for _, param := range params {
		declared[param.Name] = true
		if value, found := given[param.Name]; found {
			_, err := argument(param, value)
			c.report(path.Child(param.Name), err)
		} else if param.Default == nil && param.Name != "" {
			fix := "the workflow has no default for it, so give " + expr.Article(cmp.Or(paramType(param), "value"))
			if param.Description != "" {
				fix += " (" + param.Description + ")"
			}
			c.required(path.Child(param.Name), fix)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !declared[name] && !c.full() {
			c.invalidf(path.Child(name), "the workflow has no such param: %s", suggest.Advice(name, slices.Collect(maps.Keys(declared))))
		}
	}
	return c.errs
}

func argument(param v1alpha1.Param, given v1alpha1.Value) (ref.Val, error) {
	value, err := expr.FromArgument(given, paramType(param))
	if err != nil {
		return nil, err
	}
	return value, inEnum(value, param)
}

// Bind gives each param its value: the one given, which is never scanned for expressions, or else
// its default.
func (p *Plan) Bind(given v1alpha1.Values, run *v1alpha1.RunFacts) (map[string]v1alpha1.TypedValue, error) {
	if errs := Arguments(p.Spec.Params, given, field.NewPath("spec", "params")); errs != nil {
		return nil, errs.ToAggregate()
	}
	bound, size := map[string]v1alpha1.TypedValue{}, 0
	for i, param := range p.Spec.Params {
		value, err := bind(param, given, &v1alpha1.Scope{Params: readParams(bound, p.defaultReads[i]), Run: run})
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		encoded, err := expr.ToJSON(value)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		if size += len(encoded.Raw); size > expr.MaxValueSize {
			return nil, fmt.Errorf("param %s: it takes the params together over the limit of 16 MiB", param.Name)
		}
		bound[param.Name] = v1alpha1.TypedValue{Type: paramType(param), Value: encoded}
	}
	return bound, nil
}

// readParams returns those of the params that are read, so that the rest are not parsed again for each default.
func readParams(params map[string]v1alpha1.TypedValue, reads []expr.Path) map[string]v1alpha1.TypedValue {
	read := map[string]v1alpha1.TypedValue{}
	for _, path := range reads {
		if path.Covers("params", "") {
			return params // no param has that name, so all of them are meant
		}
		if path[0] == "params" {
			read[path[1]] = params[path[1]]
		}
	}
	return read
}

func bind(param v1alpha1.Param, given v1alpha1.Values, above *v1alpha1.Scope) (value ref.Val, err error) {
	if value, found := given[param.Name]; found {
		return argument(param, value)
	}
	var vars expr.Vars
	if expr.HasExpr(string(param.Default.Raw)) {
		if vars, err = expr.NewVars(above); err != nil {
			return nil, err
		}
	}
	if value, err = vars.RenderAs(*param.Default, paramType(param)); err != nil {
		return nil, err
	}
	return value, inEnum(value, param)
}
