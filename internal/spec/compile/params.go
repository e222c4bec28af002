package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/spec/suggest"
)

// paramType is a param's type, or "" if it names none that exists.
func paramType(param v1alpha1.Param) v1alpha1.ValueType {
	return (&checker{}).checkValueType(cmp.Or(param.Type, v1alpha1.TypeString), nil)
}

// checkParams checks declarations. A default may read `run` and the params above it.
func (c *checker) checkParams(params []v1alpha1.Param, path *field.Path) map[string]*expr.Shape {
	shapes, seen := map[string]*expr.Shape{}, nameSet{}
	above := expr.ScopeShape(shapes, nil)
	for i, param := range params {
		at := path.Index(i)
		c.checkIdentifier(param.Name, at.Child("name"))
		c.checkValueType(param.Type, at.Child("type"))
		typ := paramType(param)
		for j, choice := range param.Enum {
			_, err := expr.FromArgument(choice, typ)
			c.report(at.Child("enum").Index(j), err)
		}
		if param.Default != nil {
			c.checkBoundValue(param, *param.Default, at.Child("default"), above)
		}
		c.checkValueSource(param.ValueFrom, at.Child("valueFrom"))
		if param.Default != nil && param.ValueFrom != nil {
			c.invalidf(at, "keep only one of default and valueFrom")
		}
		if c.checkUnique(seen, param.Name, at.Child("name")) {
			shapes[param.Name] = expr.ShapeOf(typ)
		}
	}
	return shapes
}

func (c *checker) checkValueSource(source *v1alpha1.ValueSource, path *field.Path) {
	if source == nil {
		return
	}
	key, at := source.ConfigMapKeyRef, path.Child("configMapKeyRef")
	if key.Name == "" {
		c.required(at.Child("name"), "name a ConfigMap of this namespace")
	}
	c.checkObjectName(key.Name, at.Child("name"))
	if validation.IsConfigMapKey(key.Key) != nil {
		c.invalidf(at.Child("key"), "name a key of the ConfigMap: letters, digits, dashes, dots and _")
	}
}

func checkEnum(value ref.Val, param v1alpha1.Param) error {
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

// CheckArguments checks the values that a run gives against the declared params.
func CheckArguments(params []v1alpha1.Param, given v1alpha1.Values, path *field.Path) field.ErrorList {
	c := &checker{}
	c.checkArguments("the workflow", newSignature(params), given, path, func(param v1alpha1.Param, value v1alpha1.Value, at *field.Path) {
		_, err := parseArgument(param, value)
		c.report(at, err)
	})
	return c.errs
}

// signature indexes declared params, so that checking a use costs no more than what it gives.
type signature struct {
	params   []v1alpha1.Param
	index    map[string]int
	required []int
}

func newSignature(params []v1alpha1.Param) signature {
	s := signature{params: params, index: map[string]int{}}
	for i, param := range params {
		if s.index[param.Name] = i; param.Default == nil && param.ValueFrom == nil && param.Name != "" {
			s.required = append(s.required, i)
		}
	}
	return s
}

// checkArguments checks that the right params are given, and passes each value to check.
func (c *checker) checkArguments(callee string, declared signature, given v1alpha1.Values, path *field.Path,
	check func(v1alpha1.Param, v1alpha1.Value, *field.Path),
) {
	if c.hasEnoughErrors() {
		return
	}
	var unknown []string
	involved := slices.Clone(declared.required)
	for name := range given {
		if i, found := declared.index[name]; found {
			involved = append(involved, i)
		} else {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(involved)
	for _, i := range slices.Compact(involved) {
		param := declared.params[i]
		if value, found := given[param.Name]; found {
			check(param, value, path.Child(param.Name))
		} else if !c.hasEnoughErrors() {
			fix := callee + " has no default for it, so give " + expr.TypeWithArticle(cmp.Or(paramType(param), "value"))
			if param.Description != "" {
				fix += " (" + param.Description + ")"
			}
			c.required(path.Child(param.Name), fix)
		}
	}
	slices.Sort(unknown)
	for _, name := range unknown {
		if !c.hasEnoughErrors() {
			c.invalidf(path.Child(name), "%s has no such param: %s", callee, suggest.Advice(name, slices.Collect(maps.Keys(declared.index))))
		}
	}
}

// checkBoundValue is unrendered for a value that goes through Bind, where a computed number or boolean serves
// as a string.
func (c *checker) checkBoundValue(param v1alpha1.Param, value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	if paramType(param) == v1alpha1.TypeString && expr.HasExpr(string(value.Raw)) && expr.IsSafeInCode(literalShape(value, scope).Type()) {
		c.checkValue(value, "", path, scope)
	} else {
		c.checkParamValue(param, value, path, scope)
	}
}

// checkParamValue checks a value for a param, in whose strings expressions may stand.
func (c *checker) checkParamValue(param v1alpha1.Param, value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	if c.checkValue(value, paramType(param), path, scope); param.Type == v1alpha1.TypeArtifact {
		c.checkLocationParam(value, path)
	}
	// A computed one is left for the run: each may spend a whole cost budget.
	if literal, err := expr.FromArgument(value, paramType(param)); err == nil && !expr.HasExpr(string(value.Raw)) {
		c.report(path, checkEnum(literal, param))
	}
}

func parseArgument(param v1alpha1.Param, given v1alpha1.Value) (ref.Val, error) {
	value, err := expr.FromArgument(given, paramType(param))
	if err != nil {
		return nil, err
	}
	if artifact := expr.AsArtifact(value); artifact != nil && artifact.Location != nil {
		if errs := location.CheckRendered(artifact.Location, nil); errs != nil {
			return nil, errs.ToAggregate()
		}
	}
	return value, checkEnum(value, param)
}
