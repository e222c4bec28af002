package names

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// LabelValue returns an object's name in a form that fits in a label. A name of more than 63 characters is shortened,
// and ends with a hash.
func LabelValue(name string) string {
	if len(name) <= maxLength {
		return name
	}
	return join(name, Hash(name))
}

// CheckLabelValue returns an error for users if text cannot be the value of a label.
func CheckLabelValue(text string) error {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return nil
	}
	const rule = "use up to 63 letters, digits, dashes, dots and _, with a letter or a digit at each end"
	return fmt.Errorf("%q cannot be a label's value: %s", Truncate(text, 2*validation.LabelValueMaxLength), rule)
}
