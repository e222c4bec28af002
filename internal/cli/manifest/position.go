package manifest

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Position is a position in a file. Lines and columns count from 1, and are 0 where they are not known.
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

// Locate returns where a field such as spec.stages[0].name is written or, if it is not, the nearest
// field around it. A field that comes through an alias is where its anchor has it.
func (o Object) Locate(field string) Position {
	start, _ := locate(o.source, field)
	return positionOf(o.File, start)
}

// locate returns the node at which a field starts, which in a map is its key, and its value.
func locate(node *yamlv3.Node, field string) (start, value *yamlv3.Node) {
	for start = node; node != nil && field != ""; {
		key, child, rest := step(cmp.Or(node.Alias, node), field)
		if child == nil {
			break
		}
		start, node, field = key, child, rest
	}
	return start, node
}

// step goes one level down. Keys may hold dots and brackets, so the longest that fits is taken.
func step(node *yamlv3.Node, field string) (start, value *yamlv3.Node, rest string) {
	if node.Kind == yamlv3.SequenceNode {
		number, rest, _ := strings.Cut(strings.TrimPrefix(field, "["), "]")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(node.Content) {
			return node.Content[i], node.Content[i], rest
		}
	}
	for key, child := range entries(node) {
		for _, written := range []string{key.Value, "." + key.Value, "[" + key.Value + "]"} {
			after, found := strings.CutPrefix(field, written)
			if found && (after == "" || after[0] == '.' || after[0] == '[') && (value == nil || len(after) < len(rest)) {
				start, value, rest = key, child, after
			}
		}
	}
	return start, value, rest
}

// entries yields a map's own keys and values, and then those that it merges in.
func entries(node *yamlv3.Node) iter.Seq2[*yamlv3.Node, *yamlv3.Node] {
	return func(yield func(key, value *yamlv3.Node) bool) {
		for queue := []*yamlv3.Node{node}; len(queue) > 0; queue = queue[1:] {
			node := cmp.Or(queue[0].Alias, queue[0])
			for i := 0; node.Kind == yamlv3.MappingNode && i+1 < len(node.Content); i += 2 {
				switch key, value := node.Content[i], node.Content[i+1]; {
				case key.Tag == "!!merge" && value.Kind == yamlv3.SequenceNode:
					queue = append(queue, value.Content...)
				case key.Tag == "!!merge":
					queue = append(queue, value)
				case !yield(key, value):
					return
				}
			}
		}
	}
}
