package expr

import (
	"hash/maphash"
	"strings"

	"github.com/tidwall/gjson"
)

// column identifies the numbers that have the same position in the entries of a list, such as every `score` in a
// list of objects. It is a hash of the path to them, without the list indexes.
type column uint64

var columnSeed = maphash.MakeSeed()

// child returns the column one level down. For the entries of a list, key is empty.
func (c column) child(key string) column {
	type step struct {
		parent column
		key    string
	}
	return column(maphash.Comparable(columnSeed, step{c, key}))
}

// restoreFractions takes valid JSON, and appends ".0" to each integer whose column also has a fraction.
//
// The API server and many other programs write [0.5, 1.0] as [0.5, 1]. If the 1 stayed an integer, dividing each
// entry by 2 would give 0.25 and 0.
func restoreFractions(text string) string {
	const maxExactDigits = 15 // A double could round a longer integer.
	if !strings.Contains(text, "[") {
		return text
	}
	root := gjson.Parse(text)
	hasFraction := map[column]bool{}
	visitNumbersInLists(root, nodePosition{}, func(number gjson.Result, in column) {
		if writtenAsFraction(number.Raw) {
			hasFraction[in] = true
		}
	})
	if len(hasFraction) == 0 {
		return text
	}
	var restored strings.Builder
	copied := 0
	visitNumbersInLists(root, nodePosition{}, func(number gjson.Result, in column) {
		if hasFraction[in] && !writtenAsFraction(number.Raw) && len(number.Raw) <= maxExactDigits {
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

// nodePosition says where a node is in its JSON document.
type nodePosition struct {
	column column
	depth  int
	inList bool
}

// visitNumbersInLists visits the numbers that are inside a list, at any depth, in the order of the document.
func visitNumbersInLists(node gjson.Result, position nodePosition, visit func(gjson.Result, column)) {
	if node.Type == gjson.Number && position.inList {
		visit(node, position.column)
	}
	if node.Type != gjson.JSON || position.depth > MaxDepth {
		return
	}
	inList := position.inList || node.IsArray()
	for key, child := range node.ForEach {
		childPosition := nodePosition{column: position.column.child(key.Raw), depth: position.depth + 1, inList: inList}
		visitNumbersInLists(child, childPosition, visit)
	}
}
