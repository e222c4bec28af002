package expr

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// maxExactFloat is the size from which a float64 cannot hold every integer.
const maxExactFloat = 1 << 53

var largeIntegerType = cel.OpaqueType("large integer")

// largeInteger is an integer that CEL's types cannot hold exactly: an `integer` beyond 64 bits, or a `number` that a
// double would round. It keeps its digits, so that it can be passed on unchanged.
type largeInteger struct {
	opaque
	digits string
	// declared is TypeNumber if the value belongs to a param or output of type `number`, and otherwise TypeInteger.
	declared v1alpha1.ValueType
}

func (largeInteger) Type() ref.Type { return largeIntegerType }
func (l largeInteger) Value() any   { return json.Number(l.digits) }

// Equal compares l exactly with a number of any kind.
func (l largeInteger) Equal(other ref.Val) ref.Val {
	return types.Bool(isNumeric(other) && compareNumbers(l, other) == 0)
}

// rounded returns the nearest double.
func (l largeInteger) rounded() types.Double {
	value, _ := strconv.ParseFloat(l.digits, 64) // parseNumber has checked the range.
	return types.Double(value)
}

func isLarge(value ref.Val) bool {
	_, ok := value.(largeInteger)
	return ok
}

func isNumeric(value ref.Val) bool {
	switch value.(type) {
	case types.Int, types.Uint, types.Double, largeInteger:
		return true
	}
	return false
}

// parseNumber parses a JSON number. The result is an integer unless the text has a decimal point or an exponent.
func parseNumber(text string) (ref.Val, error) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(whole), nil
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", names.Truncate(text, maxQuoted))
	}
	if !writtenAsFraction(text) {
		return largeInteger{digits: text, declared: v1alpha1.TypeInteger}, nil
	}
	return types.Double(value), nil
}

func writtenAsFraction(text string) bool { return strings.ContainsAny(text, ".eE") }

// AsNumber converts an integer to the type `number` without changing its digits. Other values stay as they are.
func AsNumber(value ref.Val) ref.Val {
	if whole, ok := value.(types.Int); ok && -maxExactFloat < whole && whole < maxExactFloat {
		return types.Double(whole)
	}
	if TypeOf(value) != v1alpha1.TypeInteger {
		return value
	}
	exact := largeInteger{digits: fmt.Sprint(value.Value()), declared: v1alpha1.TypeNumber}
	rounded := exact.rounded()
	if text, _ := ToText(rounded); text == exact.digits { // A finite number always encodes.
		return rounded
	}
	return exact
}

// asInteger converts a whole number to the type `integer`. Other values stay as they are.
func asInteger(value ref.Val) ref.Val {
	switch v := value.(type) {
	case types.Double:
		if -maxExactFloat < v && v < maxExactFloat && v == types.Double(int64(v)) {
			return types.Int(v)
		}
	case largeInteger:
		whole, _ := parseNumber(v.digits) // The digits came from a valid number.
		return whole
	}
	return value
}

// compareNumbers compares two numbers of any kind, and returns -1, 0 or 1. NaN counts as less than any other number.
func compareNumbers(a, b ref.Val) int {
	if !isLarge(a) && !isLarge(b) {
		if order, ok := a.(traits.Comparer).Compare(b).(types.Int); ok {
			return int(order)
		}
	}
	return toBigFloat(a).Cmp(toBigFloat(b))
}

// toBigFloat converts a number of any kind without rounding it.
func toBigFloat(value ref.Val) *big.Float {
	const precision = 1024 // This many bits hold any integer in the range of a double.
	exact := new(big.Float).SetPrec(precision)
	switch v := value.(type) {
	case types.Double:
		if math.IsNaN(float64(v)) {
			return exact.SetInf(true)
		}
		return exact.SetFloat64(float64(v))
	default:
		exact.SetString(fmt.Sprint(v.Value()))
		return exact
	}
}
