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

// LookupKey names a ConfigMap's key among a run's lookups.
func LookupKey(key v1alpha1.KeyRef) string { return key.Name + "/" + key.Key }

// ResolveArguments returns the given values, together with those of the other params that were looked up. A
// number or a boolean for a string becomes its text: one that a person wrote has been refused before.
func ResolveArguments(params []v1alpha1.Param, given v1alpha1.Values, lookups map[string]string) v1alpha1.Values {
	all := v1alpha1.Values{}
	maps.Copy(all, given)
	for _, param := range params {
		if raw, found := given[param.Name]; found {
			if paramType(param) == v1alpha1.TypeString && !bytes.HasPrefix(raw.Raw, []byte(`"`)) {
				all[param.Name] = encodeAsText(raw)
			}
			continue
		}
		if param.ValueFrom == nil {
			continue
		}
		if text, found := lookups[LookupKey(param.ValueFrom.ConfigMapKeyRef)]; found {
			if paramType(param) != v1alpha1.TypeString {
				text = strings.TrimSpace(text) // a key made from a file ends with a newline
			}
			all[param.Name], _ = expr.ToJSON(types.String(text)) // a ConfigMap's text always encodes
		}
	}
	return all
}

func encodeAsText(raw v1alpha1.Value) v1alpha1.Value {
	if value, err := expr.FromValue(raw); err == nil {
		raw, _ = expr.ToJSON(asText(value)) // it was read from JSON
	}
	return raw
}

// asText returns a number or a boolean as a string, and any other value as it is.
func asText(value ref.Val) ref.Val {
	if !expr.IsSafeInCode(expr.TypeOf(value)) {
		return value
	}
	text, err := expr.ToText(value)
	if err != nil {
		return value
	}
	return types.String(text)
}

// BindParams gives each param its value: the one given, which is never scanned for expressions, or else
// its default.
func BindParams(params []v1alpha1.Param, given v1alpha1.Values, run *v1alpha1.RunVariables, shelf expr.ValueStore) (map[string]v1alpha1.TypedValue, error) {
	bound, size := &v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}, Run: run}, 0
	for _, param := range params {
		value, err := bindParam(param, given, bound, shelf)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		encoded, err := expr.ToStored(value)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", param.Name, err)
		}
		if size += len(encoded.Raw); size > expr.MaxValueSize {
			return nil, fmt.Errorf("param %s: it takes the params together over the limit of 16 MiB", param.Name)
		}
		bound.Params[param.Name] = v1alpha1.TypedValue{Type: paramType(param), Value: encoded}
	}
	return bound.Params, nil
}

func bindParam(param v1alpha1.Param, given v1alpha1.Values, above *v1alpha1.ExpressionScope, shelf expr.ValueStore) (ref.Val, error) {
	if value, found := given[param.Name]; found {
		return parseArgument(param, value)
	}
	if param.Default == nil {
		return nil, errors.New("it has no value: give it one")
	}
	vars, err := expr.NewVars(new(expr.ValueReads(param.Default).NarrowScope(above)))
	if err != nil {
		return nil, err
	}
	value, err := vars.WithStore(shelf).RenderKeepingRef(*param.Default)
	if err != nil {
		return nil, err
	}
	if paramType(param) == v1alpha1.TypeString {
		value = asText(value)
	}
	if value, err = expr.Coerce(value, paramType(param)); err != nil {
		return nil, err
	}
	return value, checkEnum(value, param)
}
