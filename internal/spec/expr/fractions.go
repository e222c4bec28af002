package expr

import (
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"
)

// column identifies the numbers that stand at the same place in the entries of a list, such as every `score`
// of a list of objects. It is a hash of the path to them, without the indexes.
type column uint64

var columnSeed = maphash.MakeSeed()

// child returns the column one level down. The entries of a list have no key.
func (c column) child(key string) column {
	type step struct {
		parent column
		key    string
	}
	return column(maphash.Comparable(columnSeed, step{c, key}))
}

// restoreFractions appends ".0" to each integer in valid JSON that has a fraction in its column.
//
// The API server, and many programs, write [0.5, 1.0] as [0.5, 1]. Without this, dividing each entry by 2
// would give 0.25 and 0.
func restoreFractions(text string) string {
	const maxExactDigits = 15
	if !strings.Contains(text, "[") {
		return text
	}
	root := gjson.Parse(text)
	fractional := map[column]bool{}
	eachListedNumber(root, nodePosition{}, func(number gjson.Result, in column) {
		if writtenAsFraction(number.Raw) {
			fractional[in] = true
		}
	})
	if len(fractional) == 0 {
		return text
	}
	var restored strings.Builder
	copied := 0
	eachListedNumber(root, nodePosition{}, func(number gjson.Result, in column) {
		if fractional[in] && !writtenAsFraction(number.Raw) && len(number.Raw) <= maxExactDigits {
			end := number.Index + len(number.Raw)
			restored.WriteString(text[copied:end])
			restored.WriteString(".0")
			copied = end
		}
	})
	if copied == 0 {
		return text
	}
	restored.WriteString(text[copied:])
	return restored.String()
}

// nodePosition is where a node is in its document.
type nodePosition struct {
	column column
	depth  int
	inList bool
}

// eachListedNumber visits, in order, the numbers that are within a list.
func eachListedNumber(node gjson.Result, at nodePosition, visit func(gjson.Result, column)) {
	if node.Type == gjson.Number && at.inList {
		visit(node, at.column)
	}
	if node.Type != gjson.JSON || at.depth > MaxDepth {
		return
	}
	inList := at.inList || node.IsArray()
	for key, part := range node.ForEach {
		eachListedNumber(part, nodePosition{column: at.column.child(key.Raw), depth: at.depth + 1, inList: inList}, visit)
	}
}
