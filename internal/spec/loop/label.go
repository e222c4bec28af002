package loop

import (
	"strconv"
	"strings"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// maxLabelSize is the most bytes of an item's label.
const maxLabelSize = 80

// Label returns the text for an item's v1alpha1.ItemStatus.Label. A long value loses its middle, since paths and URLs
// often differ only at their ends.
func (l List) Label(index int32) string {
	text, err := expr.ToText(l.At(index))
	if err != nil || text == strconv.Itoa(int(index)) {
		return ""
	}
	return strings.Join(strings.Fields(names.TruncateMiddle(text, maxLabelSize)), " ")
}
