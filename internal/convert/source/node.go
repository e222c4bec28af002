// Package source reads YAML into nodes that know their place in the file, and whether anything has
// looked at them. So every finding can name its line, and no field is dropped unnoticed.
package source

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"windlass.dev/windlass/internal/spec/suggest"
)

// Position is a position in a file. Line and Column count from 1, and are 0 for the file as a whole.
type Position struct {
	File         string
	Line, Column int
}

// String writes the place as compilers do.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

type kind int

const (
	scalar kind = iota
	list
	mapping
)

var kindNames = map[kind]string{scalar: "a single value", list: "a list", mapping: "a map of fields"}

// Node is a YAML value. Its methods may be called on nil, which stands for a field that is absent.
type Node struct {
	// Position is that of the value's key, if it has one.
	Position Position
	// Key is the value's key in its map.
	Key string
	// Plain is true for a scalar without quotes.
	Plain bool

	kind kind
	// value is a string, a json.Number, a bool or nil.
	value    any
	children []*Node
	// mergedFrom are the maps that were merged into this one.
	mergedFrom []*Node

	anchored, read, fullyRead bool
	requestedKeys             []string
	typeError                 string
}

// ListOf makes a list with one entry, at the place of that entry. It is nil if the entry is.
func ListOf(entry *Node) *Node {
	if entry == nil {
		return nil
	}
	return &Node{Position: entry.Position, kind: list, children: []*Node{entry}}
}

func (n *Node) expectKind(want kind) bool {
	if n != nil && n.kind != want && (n.kind != scalar || n.value != nil) {
		n.typeError = "must be " + kindNames[want] + ", not " + kindNames[n.kind]
	}
	return n != nil && n.kind == want
}

// IsMap reports whether the node is a map.
func (n *Node) IsMap() bool { return n != nil && n.kind == mapping }

// IsList reports whether the node is a list.
func (n *Node) IsList() bool { return n != nil && n.kind == list }

// IsString reports whether the node is text, and not a number or a boolean.
func (n *Node) IsString() bool {
	if n == nil {
		return false
	}
	_, isString := n.value.(string)
	return isString
}

func (n *Node) child(key string) *Node {
	if !n.IsMap() {
		return nil
	}
	if i := slices.IndexFunc(n.children, func(child *Node) bool { return child.Key == key }); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (n *Node) isNull() bool { return n == nil || n.kind == scalar && n.value == nil }

// Has reports whether a map has a value for a key. That does not count as reading it.
func (n *Node) Has(key string) bool { return !n.child(key).isNull() }

// Get follows keys through maps. It returns nil for what is absent or null.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if !n.expectKind(mapping) {
			return nil
		}
		n.markKeyRead(key)
		if n = n.child(key); n.isNull() {
			return nil
		}
	}
	return n
}

func (n *Node) markKeyRead(key string) {
	if child := n.child(key); child != nil {
		child.read = true
	} else if !slices.Contains(n.requestedKeys, key) {
		n.requestedKeys = append(n.requestedKeys, key)
	}
	for _, part := range n.mergedFrom {
		part.markKeyRead(key)
	}
}

// Items returns the entries of a list.
func (n *Node) Items() []*Node {
	if !n.expectKind(list) {
		return nil
	}
	return n.children
}

// Fields yields the entries of a map, in the file's order.
func (n *Node) Fields() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if !n.expectKind(mapping) {
			return
		}
		for _, child := range n.children {
			if n.markKeyRead(child.Key); !yield(child.Key, child) {
				return
			}
		}
	}
}

// Text returns a scalar as text, and "" for an absent one.
func (n *Node) Text() string {
	if !n.expectKind(scalar) || n.value == nil {
		return ""
	}
	return fmt.Sprint(n.value)
}

// TextOrJSON is Text, but writes a list or a map as JSON.
func (n *Node) TextOrJSON() string {
	if n == nil || n.kind == scalar {
		return n.Text()
	}
	text, _ := json.Marshal(n.Tree(nil)) // it holds only JSON's types
	return string(text)
}

// Bool returns a boolean, and false for an absent one.
func (n *Node) Bool() bool {
	text := n.Text()
	if text != "" && text != "true" && text != "false" {
		n.typeError = "must be true or false"
	}
	return text == "true"
}

// MarkRead counts all that is in a node as read.
func (n *Node) MarkRead() *Node {
	if n != nil {
		n.fullyRead = true
		for _, part := range n.mergedFrom {
			part.MarkRead()
		}
	}
	return n
}

// Without returns a map that lacks some keys.
func (n *Node) Without(keys ...string) *Node {
	if !n.expectKind(mapping) {
		return nil
	}
	rest := &Node{Position: n.Position, Key: n.Key, kind: mapping}
	for _, child := range n.children {
		if !slices.Contains(keys, child.Key) {
			child.read = true
			rest.children = append(rest.children, child)
		}
	}
	return rest
}

// Tree takes a node as decoded JSON. If text is not nil, it gives what stands for each string.
func (n *Node) Tree(text func(*Node) any) any {
	switch n.MarkRead(); {
	case n == nil:
		return nil
	case n.kind == mapping:
		tree := map[string]any{}
		for _, child := range n.children {
			tree[child.Key] = child.Tree(text)
		}
		return tree
	case n.kind == list:
		tree := make([]any, len(n.children))
		for i, child := range n.children {
			tree[i] = child.Tree(text)
		}
		return tree
	case text != nil && n.IsString():
		return text(n)
	}
	return n.value
}

// ReportUnread reports each field that nothing has read, and each value that was read as what it is not.
func (n *Node) ReportUnread(log *Log) {
	if n.typeError != "" {
		log.Errorf(n, "%s %s", n.name(), n.typeError)
		return
	}
	for _, child := range n.children {
		switch {
		case n.fullyRead:
		case n.kind == list || child.read:
			child.ReportUnread(log)
		case child.holdsAnchor():
			log.Warnf(child, "%q is not a field of Argo's: it is left out, and its anchors are expanded where they are used", child.Key)
		default:
			advice := "remove it"
			if meant, ok := suggest.Nearest(child.Key, n.requestedKeys); ok {
				advice = fmt.Sprintf("did you mean %q?", meant)
			}
			log.Errorf(child, "the field %q is unknown, or has no meaning here: %s", child.Key, advice)
		}
	}
}

func (n *Node) name() string {
	if n.Key == "" {
		return "this"
	}
	return n.Key
}

func (n *Node) holdsAnchor() bool {
	return n.anchored || len(n.children) > 0 && !slices.ContainsFunc(n.children, func(child *Node) bool { return !child.anchored })
}
