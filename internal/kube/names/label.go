package names

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// CheckLabelValue says why text cannot be the value of a label, if it cannot.
func CheckLabelValue(text string) error {
	if len(validation.IsValidLabelValue(text)) == 0 {
		return nil
	}
	return fmt.Errorf("%q cannot be a label's value: use up to 63 letters, digits, dashes, dots and _, with a letter or a digit at each end",
		Truncate(text, 2*validation.LabelValueMaxLength))
}
