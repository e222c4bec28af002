// Package source parses YAML for the converter. Each node knows its position in the file, so that a finding can name
// its line. It also records whether the converter has read it, so that no field is dropped unnoticed.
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

// String formats the position as FILE:LINE:COLUMN.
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
	// Position is the position of the value's key, or of the value itself if it has no key.
	Position Position
	// Key is the value's key in its map.
	Key string
	// Plain is true for a scalar without quotes.
	Plain bool

	kind kind
	// value is a string, a json.Number, a bool or nil.
	value    any
	children []*Node
	// mergedFrom holds the nodes that Merge made this one from.
	mergedFrom []*Node

	// anchored is true if the node defines a YAML anchor.
	anchored bool
	// read is true once the node's key has been looked up.
	read bool
	// fullyRead is true once everything within the node counts as read.
	fullyRead bool
	// requestedKeys lists the keys that were looked up in this map but are absent. A misspelt key may mean one of them.
	requestedKeys []string
	// typeError is set if the node was read as another type than it has.
	typeError string
}

// ListOf returns a list with one entry, at the position of that entry. It returns nil for nil.
func ListOf(entry *Node) *Node {
	if entry == nil {
		return nil
	}
	return &Node{Position: entry.Position, kind: list, children: []*Node{entry}}
}

// expectKind reports whether the node has a kind, and records a type error if it has another.
func (n *Node) expectKind(want kind) bool {
	if !n.isNull() && n.kind != want {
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

func (n *Node) isNull() bool { return n == nil || (n.kind == scalar && n.value == nil) }

// Has reports whether a map has a value for a key, without marking it as read.
func (n *Node) Has(key string) bool { return !n.child(key).isNull() }

// Get follows keys through maps, and marks each as read. It returns nil for a value that is absent or null.
func (n *Node) Get(keys ...string) *Node {
	for _, key := range keys {
		if !n.expectKind(mapping) {
			return nil
		}
		n.markKeyRead(key)
		n = n.child(key)
		if n.isNull() {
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
			n.markKeyRead(child.Key)
			if !yield(child.Key, child) {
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
	text, _ := json.Marshal(n.Tree(nil)) // A tree holds only JSON's types.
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

// MarkRead marks everything within the node as read, and returns the node.
func (n *Node) MarkRead() *Node {
	if n != nil {
		n.fullyRead = true
		for _, part := range n.mergedFrom {
			part.MarkRead()
		}
	}
	return n
}

// Without returns a copy of a map without some keys. It marks the other keys as read.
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

// Tree returns the node as decoded JSON, and marks all of it as read. If text is not nil, it converts each string.
func (n *Node) Tree(text func(*Node) any) any {
	n.MarkRead()
	switch {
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

// ReportUnread logs an error for each field that nothing has read, and for each value that has the wrong type.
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
			log.Warnf(child, "%q is not a field of Argo's: "+
				"it is left out, and its anchors are expanded where they are used", child.Key)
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

// holdsAnchor reports whether the node only serves to define YAML anchors: it has one, or all of its children have.
func (n *Node) holdsAnchor() bool {
	lacksAnchor := func(child *Node) bool { return !child.anchored }
	return n.anchored || (len(n.children) > 0 && !slices.ContainsFunc(n.children, lacksAnchor))
}
