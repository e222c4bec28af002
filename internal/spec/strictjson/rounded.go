package strictjson

import (
	"encoding/json"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/kube/names"
)

// RoundedNumbers yields the numbers in JSON text that Kubernetes rounds, or may have rounded already, with their
// paths. kubectl and the API server turn an integer that does not fit in 64 signed bits into a float.
func RoundedNumbers(text []byte, path *field.Path) iter.Seq2[*field.Path, json.Number] {
	return func(yield func(*field.Path, json.Number) bool) {
		wrapped, _ := Parse(slices.Concat([]byte(`{"value":`), text, []byte("}"))) // other text has no numbers
		yieldRounded(wrapped["value"], path, yield)
	}
}

func yieldRounded(node any, path *field.Path, yield func(*field.Path, json.Number) bool) bool {
	switch value := node.(type) {
	case json.Number:
		return !mayBeRounded(value) || yield(path, value)
	case []any:
		for i, entry := range value {
			if !yieldRounded(entry, path.Index(i), yield) {
				return false
			}
		}
	case Tree:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !yieldRounded(value[key], path.Child(names.Truncate(key, maxShown)), yield) {
				return false
			}
		}
	}
	return true
}

// mayBeRounded is true of any number outside the 64-bit integers, except for a short one with an exponent, such
// as 1e+30 or 6.02e+23. Those are far more likely to have been written so than to be what is left of an integer.
func mayBeRounded(number json.Number) bool {
	const maxShortMantissa = len("-1.23456789")
	if _, err := number.Int64(); err == nil {
		return false
	}
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(number.String()), "e")
	value, _ := number.Float64() // one that is out of range gives an infinity
	return math.Abs(value) >= math.MaxInt64 && (!hasExponent || len(mantissa) > maxShortMantissa)
}
