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

// RoundedNumbers yields each number in a JSON text that Kubernetes would round, or may have rounded already, with its
// path. kubectl and the API server turn an integer that does not fit in 64 signed bits into a float.
func RoundedNumbers(text []byte, path *field.Path) iter.Seq2[*field.Path, json.Number] {
	return func(yield func(*field.Path, json.Number) bool) {
		// Parse reads only objects, so the text is wrapped in one. Invalid JSON yields nothing.
		wrapped, _ := Parse(slices.Concat([]byte(`{"value":`), text, []byte("}")))
		yieldRounded(wrapped["value"], path, yield)
	}
}

// yieldRounded walks a node for RoundedNumbers. It returns false once yield has.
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

// mayBeRounded reports whether a number is outside the range of 64-bit integers. It makes an exception for a short
// number with an exponent, such as 1e+30 or 6.02e+23, which is far more likely to be what the author wrote than to be
// a rounded integer.
func mayBeRounded(number json.Number) bool {
	const maxShortMantissa = len("-1.23456789")
	if _, err := number.Int64(); err == nil {
		return false
	}
	mantissa, _, hasExponent := strings.Cut(strings.ToLower(number.String()), "e")
	value, _ := number.Float64() // A number that is out of range gives an infinity.
	return math.Abs(value) >= math.MaxInt64 && (!hasExponent || len(mantissa) > maxShortMantissa)
}
