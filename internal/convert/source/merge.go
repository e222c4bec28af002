package source

import (
	"slices"
	"strconv"
	"strings"
)

// Merge applies one node to another like a strategic merge patch: maps are merged by key, and lists of named entries
// by name. Reading a field of the result marks it as read in both originals.
func Merge(over, under *Node) *Node {
	switch {
	case over.isNull():
		return under
	case under.isNull():
		return over
	case over.IsMap() && under.IsMap():
		merged := &Node{Position: over.Position, Key: over.Key, kind: mapping, mergedFrom: []*Node{over, under}}
		for _, child := range over.children {
			if other := under.child(child.Key); other != nil {
				child = Merge(child, other)
			}
			merged.children = append(merged.children, child)
		}
		for _, child := range under.children {
			if over.child(child.Key) == nil {
				merged.children = append(merged.children, child)
			}
		}
		return merged
	case over.isNamedList() && under.isNamedList():
		return mergeNamed(over, under)
	}
	under.MarkRead()
	return over
}

func (n *Node) isNamedList() bool {
	return n.IsList() && !slices.ContainsFunc(n.children, func(entry *Node) bool { return !entry.Has("name") })
}

func mergeNamed(over, under *Node) *Node {
	merged := &Node{
		Position:   over.Position,
		Key:        over.Key,
		kind:       list,
		children:   slices.Clone(under.children),
		mergedFrom: []*Node{over, under},
	}
	for _, entry := range over.children {
		hasSameName := func(other *Node) bool { return other.child("name").Text() == entry.child("name").Text() }
		if i := slices.IndexFunc(under.children, hasSameName); i >= 0 {
			merged.children[i] = Merge(entry, under.children[i])
		} else {
			merged.children = append(merged.children, entry)
		}
	}
	return merged
}

// Find follows a path such as `env[0].value`, and returns the deepest node on it that exists.
func (n *Node) Find(path string) *Node {
	if n == nil {
		return nil
	}
	path = strings.TrimPrefix(path, ".")
	for i, child := range n.children {
		step := child.Key
		if n.kind == list {
			step = "[" + strconv.Itoa(i) + "]"
		}
		if rest, found := strings.CutPrefix(path, step); found && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return child.Find(rest)
		}
	}
	return n
}

// Keys lists the keys of a map, without marking them as read.
func (n *Node) Keys() (keys []string) {
	if !n.IsMap() {
		return nil
	}
	for _, child := range n.children {
		keys = append(keys, child.Key)
	}
	return keys
}
