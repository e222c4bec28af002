package interpolate

import (
	"reflect"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// WalkData visits the strings of something that nothing expands or runs, such as a volume.
func WalkData[T any](value *T, path *field.Path, visit Visitor) {
	w := walker{visit: visit}
	w.walk(reflect.ValueOf(value), path)
}
