package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/location"
	"windlass.dev/windlass/internal/spec/suggest"
)

// paramType returns a param's type, which is `string` by default. It returns "" for a type that does not exist.
func paramType(param v1alpha1.Param) v1alpha1.ValueType {
	return (&checker{}).checkValueType(cmp.Or(param.Type, v1alpha1.TypeString), nil)
}

// checkParams checks the declarations of params, and returns their shapes by name.
func (c *checker) checkParams(params []v1alpha1.Param, path *field.Path) map[string]*expr.Shape {
	shapes := map[string]*expr.Shape{}
	// The scope shares the map, which the loop fills. So each default can read `run` and the params before it.
	scope := expr.ScopeShape(shapes, nil)
	seen := nameSet{}
	for i, param := range params {
		paramPath := path.Index(i)
		c.checkIdentifier(param.Name, paramPath.Child("name"))
		c.checkValueType(param.Type, paramPath.Child("type"))
		typ := paramType(param)
		for j, choice := range param.Enum {
			_, err := expr.FromArgument(choice, typ)
			c.report(paramPath.Child("enum").Index(j), err)
		}
		if param.Default != nil {
			c.checkBoundValue(param, *param.Default, paramPath.Child("default"), scope)
		}
		c.checkValueSource(param.ValueFrom, paramPath.Child("valueFrom"))
		if param.Default != nil && param.ValueFrom != nil {
			c.invalidf(paramPath, "keep only one of default and valueFrom")
		}
		isUnique := c.checkUnique(seen, param.Name, paramPath.Child("name"))
		if isUnique {
			shapes[param.Name] = expr.ShapeOf(typ)
		}
	}
	return shapes
}

// checkValueSource checks a reference to a ConfigMap's key, which may be nil.
func (c *checker) checkValueSource(source *v1alpha1.ValueSource, path *field.Path) {
	if source == nil {
		return
	}
	keyRef, keyRefPath := source.ConfigMapKeyRef, path.Child("configMapKeyRef")
	if keyRef.Name == "" {
		c.required(keyRefPath.Child("name"), "name a ConfigMap of this namespace")
	}
	c.checkObjectName(keyRef.Name, keyRefPath.Child("name"))
	if validation.IsConfigMapKey(keyRef.Key) != nil {
		c.invalidf(keyRefPath.Child("key"), "name a key of the ConfigMap: letters, digits, dashes, dots and _")
	}
}

// checkEnum returns an error if a param has an `enum` that does not include value.
func checkEnum(value ref.Val, param v1alpha1.Param) error {
	var choices []string
	for _, choice := range param.Enum {
		allowed, err := expr.FromArgument(choice, paramType(param))
		if err != nil || allowed.Equal(value) == types.True {
			return nil //nolint:nilerr // checkParams reports an invalid enum at its own path.
		}
		choices = append(choices, string(choice.Raw))
	}
	if choices == nil {
		return nil
	}
	return fmt.Errorf("%s is not allowed: use one of %s", expr.Describe(value), strings.Join(choices, ", "))
}

// CheckArguments checks the values in a run's `params` against the params that its workflow declares.
func CheckArguments(params []v1alpha1.Param, arguments v1alpha1.Values, path *field.Path) field.ErrorList {
	c := &checker{}
	checkArgument := func(param v1alpha1.Param, value v1alpha1.Value, valuePath *field.Path) {
		_, err := parseArgument(param, value)
		c.report(valuePath, err)
	}
	c.checkArguments(newSignature("the workflow", params), arguments, path, checkArgument)
	return c.errs
}

// signature is an index of declared params. With it, checking a call takes time in proportion to the call's arguments,
// however many optional params there are.
type signature struct {
	// owner is what error messages call the owner of the params: "the workflow" or "the template".
	owner       string
	params      []v1alpha1.Param
	indexByName map[string]int
	// required holds the indexes of the params that need an argument.
	required []int
}

func newSignature(owner string, params []v1alpha1.Param) signature {
	s := signature{owner: owner, params: params, indexByName: map[string]int{}}
	for i, param := range params {
		s.indexByName[param.Name] = i
		if param.Default == nil && param.ValueFrom == nil && param.Name != "" {
			s.required = append(s.required, i)
		}
	}
	return s
}

// argumentCheck checks the value that is given for one param.
type argumentCheck func(param v1alpha1.Param, value v1alpha1.Value, path *field.Path)

// checkArguments reports the required params that have no argument, and the arguments that match no param. It calls
// check for each other argument, in the order in which the params are declared.
func (c *checker) checkArguments(callee signature, arguments v1alpha1.Values, path *field.Path, check argumentCheck) {
	if c.hasEnoughErrors() {
		return
	}
	var unknownNames []string
	indexes := slices.Clone(callee.required)
	for name := range arguments {
		if i, found := callee.indexByName[name]; found {
			indexes = append(indexes, i)
		} else {
			unknownNames = append(unknownNames, name)
		}
	}
	slices.Sort(indexes)
	for _, i := range slices.Compact(indexes) {
		param := callee.params[i]
		if value, found := arguments[param.Name]; found {
			check(param, value, path.Child(param.Name))
		} else if !c.hasEnoughErrors() {
			c.reportMissingArgument(callee.owner, param, path.Child(param.Name))
		}
	}
	slices.Sort(unknownNames)
	for _, name := range unknownNames {
		if !c.hasEnoughErrors() {
			advice := suggest.Advice(name, slices.Collect(maps.Keys(callee.indexByName)))
			c.invalidf(path.Child(name), "%s has no such param: %s", callee.owner, advice)
		}
	}
}

func (c *checker) reportMissingArgument(owner string, param v1alpha1.Param, path *field.Path) {
	advice := owner + " has no default for it, so give " + expr.TypeWithArticle(cmp.Or(paramType(param), "value"))
	if param.Description != "" {
		advice += " (" + param.Description + ")"
	}
	c.required(path, advice)
}

// checkBoundValue is checkParamValue for a `default` or a `with`. In those, an expression may also give a number or a
// boolean for a string param, because ResolveArguments and BindParams turn it into text.
func (c *checker) checkBoundValue(param v1alpha1.Param, value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	isComputedString := paramType(param) == v1alpha1.TypeString && expr.HasExpr(string(value.Raw))
	if isComputedString && expr.IsSafeInCode(literalShape(value, scope).Type()) {
		c.checkValue(value, "", path, scope)
	} else {
		c.checkParamValue(param, value, path, scope)
	}
}

// checkParamValue checks a value for a param. The value may hold expressions.
func (c *checker) checkParamValue(param v1alpha1.Param, value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	c.checkValue(value, paramType(param), path, scope)
	if param.Type == v1alpha1.TypeArtifact {
		c.checkLocationParam(value, path)
	}
	// Only a literal is compared with the enum here. Evaluating an expression could take a whole cost budget, so that
	// is left to the run.
	if literal, err := expr.FromArgument(value, paramType(param)); err == nil && !expr.HasExpr(string(value.Raw)) {
		c.report(path, checkEnum(literal, param))
	}
}

// parseArgument converts a rendered argument to its param's type, and validates it.
func parseArgument(param v1alpha1.Param, argument v1alpha1.Value) (ref.Val, error) {
	value, err := expr.FromArgument(argument, paramType(param))
	if err != nil {
		return nil, err
	}
	if paramType(param) == v1alpha1.TypeArtifact {
		if errs := checkRenderedLocations(value, nil); errs != nil {
			return nil, errs.ToAggregate()
		}
	}
	return value, checkEnum(value, param)
}

// checkRenderedLocations checks an artifact that is a location, or each such artifact in a list.
func checkRenderedLocations(value ref.Val, path *field.Path) field.ErrorList {
	if artifact := expr.AsArtifact(value); artifact != nil && artifact.Location != nil {
		return location.CheckRendered(artifact.Location, path)
	}
	var errs field.ErrorList
	if list, isList := value.(traits.Lister); isList {
		for i := range list.Size().(types.Int) {
			errs = append(errs, checkRenderedLocations(list.Get(i), path.Index(int(i)))...)
		}
	}
	return errs
}
