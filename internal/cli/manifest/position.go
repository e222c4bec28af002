package manifest

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Position is a place in a file. Lines and columns count from 1, and are 0 if they are not known.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

func positionOf(file string, node *yamlv3.Node) Position {
	if node == nil {
		return Position{File: file}
	}
	return Position{File: file, Line: node.Line, Column: node.Column}
}

// Locate returns where a field such as spec.stages[0].name is written. For a field that is missing, it returns the
// position of the nearest parent. For a field that comes from a YAML alias, it returns the position under the anchor.
func (o Object) Locate(fieldPath string) Position {
	start, _ := findField(o.syntaxTree, fieldPath)
	return positionOf(o.File, start)
}

// findField follows a field path as far as it exists. It returns the value that it reaches, and the node at which that
// field starts, which in a map is the key.
func findField(root *yamlv3.Node, fieldPath string) (start, value *yamlv3.Node) {
	start, value = root, root
	for value != nil && fieldPath != "" {
		childStart, child, remainingPath := findChild(resolveAlias(value), fieldPath)
		if child == nil {
			break
		}
		start, value, fieldPath = childStart, child, remainingPath
	}
	return start, value
}

// findChild follows the first element of a field path. A key may itself contain dots and brackets, so it takes the
// longest key that matches.
func findChild(node *yamlv3.Node, fieldPath string) (start, value *yamlv3.Node, remainingPath string) {
	if node.Kind == yamlv3.SequenceNode {
		index, afterIndex, _ := strings.Cut(strings.TrimPrefix(fieldPath, "["), "]")
		if i, err := strconv.Atoi(index); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], afterIndex
		}
	}
	for key, child := range mapEntries(node) {
		for _, spelling := range []string{key.Value, "." + key.Value, "[" + key.Value + "]"} {
			afterKey, hasPrefix := strings.CutPrefix(fieldPath, spelling)
			matches := hasPrefix && (afterKey == "" || afterKey[0] == '.' || afterKey[0] == '[')
			if matches && (value == nil || len(afterKey) < len(remainingPath)) {
				start, value, remainingPath = key, child, afterKey
			}
		}
	}
	return start, value, remainingPath
}

// mapEntries yields a map's own keys and values, and then those that it merges in with `<<`.
func mapEntries(node *yamlv3.Node) iter.Seq2[*yamlv3.Node, *yamlv3.Node] {
	return func(yield func(key, value *yamlv3.Node) bool) {
		for queue := []*yamlv3.Node{node}; len(queue) > 0; queue = queue[1:] {
			mapping := resolveAlias(queue[0])
			if mapping.Kind != yamlv3.MappingNode {
				continue
			}
			for i := 0; i+1 < len(mapping.Content); i += 2 {
				key, value := mapping.Content[i], mapping.Content[i+1]
				switch {
				case key.Tag == "!!merge" && value.Kind == yamlv3.SequenceNode:
					queue = append(queue, value.Content...)
				case key.Tag == "!!merge":
					queue = append(queue, value)
				default:
					if !yield(key, value) {
						return
					}
				}
			}
		}
	}
}

// resolveAlias returns the node that an alias refers to, or the node itself if it is not an alias.
func resolveAlias(node *yamlv3.Node) *yamlv3.Node { return cmp.Or(node.Alias, node) }
