package compile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// LookupKey returns the key under which a run stores the value of a ConfigMap's key. A run reads the ConfigMaps for
// all its `valueFrom` params once, when it starts, and keeps the values in a map called lookups.
func LookupKey(key v1alpha1.KeyRef) string { return key.Name + "/" + key.Key }

// ResolveArguments prepares the arguments for BindParams. It adds the value from lookups for each `valueFrom` param
// that has no argument. It also turns a number or a boolean into text for a string param. Only an expression can have
// given such a value, because admission refuses a literal one.
func ResolveArguments(params []v1alpha1.Param, arguments v1alpha1.Values, lookups map[string]string) v1alpha1.Values {
	resolved := v1alpha1.Values{}
	maps.Copy(resolved, arguments)
	for _, param := range params {
		if argument, found := arguments[param.Name]; found {
			if paramType(param) == v1alpha1.TypeString && !bytes.HasPrefix(argument.Raw, []byte(`"`)) {
				resolved[param.Name] = encodeAsText(argument)
			}
			continue
		}
		if param.ValueFrom == nil {
			continue
		}
		if text, found := lookups[LookupKey(param.ValueFrom.ConfigMapKeyRef)]; found {
			if paramType(param) != v1alpha1.TypeString {
				text = strings.TrimSpace(text) // A key that was created from a file ends with a newline.
			}
			resolved[param.Name], _ = expr.ToJSON(types.String(text)) // A ConfigMap's text always encodes.
		}
	}
	return resolved
}

// encodeAsText is scalarToText for a JSON value.
func encodeAsText(argument v1alpha1.Value) v1alpha1.Value {
	value, err := expr.FromValue(argument)
	if err != nil {
		return argument // BindParams reports the error.
	}
	encoded, _ := expr.ToJSON(scalarToText(value)) // The value came from JSON, so it encodes.
	return encoded
}

// scalarToText converts a number or a boolean to a string, and returns any other value unchanged.
func scalarToText(value ref.Val) ref.Val {
	if !expr.IsSafeInCode(expr.TypeOf(value)) {
		return value
	}
	text, err := expr.ToText(value)
	if err != nil {
		return value
	}
	return types.String(text)
}

// BindParams returns the value of each param, which is its argument or else its default. An argument is data, so any
// `${{ }}` in it is not evaluated. A default may read `run` and the params before it. store may be nil.
func BindParams(
	params []v1alpha1.Param, arguments v1alpha1.Values, run *v1alpha1.RunVariables, store expr.ValueStore,
) (map[string]v1alpha1.TypedValue, error) {
	b := newBinder(arguments, run)
	b.store = store
	return b.bindAll(params)
}

// binder gives params their values, in the order in which they are declared.
type binder struct {
	arguments v1alpha1.Values
	// scope holds `run` and the params that have been bound so far.
	scope *v1alpha1.ExpressionScope
	store expr.ValueStore
	// limiter is for a caller that has no store.
	limiter *expr.Limiter
}

func newBinder(arguments v1alpha1.Values, run *v1alpha1.RunVariables) *binder {
	scope := &v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}, Run: run}
	return &binder{arguments: arguments, scope: scope}
}

func (b *binder) bindAll(params []v1alpha1.Param) (map[string]v1alpha1.TypedValue, error) {
	totalSize := 0
	for _, param := range params {
		value, err := b.evaluate(param)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		encoded, err := expr.ToStored(value)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		totalSize += len(encoded.Raw)
		if totalSize > expr.MaxValueSize {
			return nil, fmt.Errorf("param %s: it takes the params together over the limit of 16 MiB", param.Name)
		}
		b.scope.Params[param.Name] = v1alpha1.TypedValue{Type: paramType(param), Value: encoded}
	}
	return b.scope.Params, nil
}

// evaluate returns the value of one param.
func (b *binder) evaluate(param v1alpha1.Param) (ref.Val, error) {
	if argument, found := b.arguments[param.Name]; found {
		return parseArgument(param, argument)
	}
	if param.Default == nil {
		return nil, errors.New("it has no value: give it one")
	}
	// Narrowing the scope avoids parsing every earlier param again for each default.
	scope := expr.ValueReads(param.Default).NarrowScope(b.scope)
	vars, err := expr.NewVarsWithStore(&scope, b.store)
	if err != nil {
		return nil, err
	}
	value, err := vars.WithLimiter(b.limiter).RenderKeepingRef(*param.Default)
	if err != nil {
		return nil, err
	}
	if paramType(param) == v1alpha1.TypeString {
		value = scalarToText(value)
	}
	value, err = expr.Coerce(value, paramType(param))
	if err != nil {
		return nil, err
	}
	return value, checkEnum(value, param)
}
