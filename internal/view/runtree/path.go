package runtree

import (
	"fmt"
	"strconv"
	"strings"

	"windlass.dev/windlass/internal/spec/suggest"
)

// UserError is an error that lies in what was asked for, and not in the cluster.
type UserError struct{ error }

// UserErrorf returns a Mistake.
func UserErrorf(format string, args ...any) error { return UserError{fmt.Errorf(format, args...)} }

// Pattern chooses nodes by their path, as in deploy#2/push. A loop without an index stands for all its
// items, and the empty pattern for the root.
type Pattern []segment

type segment struct {
	stage string
	// item is #INDEX, or empty.
	item string
	// attempt is the number after @, which chooses among the nested runs of a retried stage. It is zero without one.
	attempt int32
}

// ParsePattern reads a pattern.
func ParsePattern(text string) (pattern Pattern, err error) {
	if text == "" {
		return nil, nil
	}
	for part := range strings.SplitSeq(text, "/") {
		parsed, valid := parseSegment(part)
		if !valid {
			return nil, UserErrorf("%q is not the path of a stage: write STAGE, STAGE#INDEX for an item, "+
				"STAGE/STAGE within a nested run, or STAGE@ATTEMPT for an earlier attempt at one", text)
		}
		pattern = append(pattern, parsed)
	}
	return pattern, nil
}

// parseSegment reads STAGE, which may be followed by #INDEX and then by @ATTEMPT.
func parseSegment(text string) (parsed segment, valid bool) {
	text, attempt, retried := strings.Cut(text, "@")
	if retried {
		number, err := strconv.ParseUint(attempt, 10, 31)
		if err != nil || number == 0 {
			return segment{}, false
		}
		parsed.attempt = int32(number)
	}
	stage, index, indexed := strings.Cut(text, "#")
	if indexed {
		number, err := strconv.ParseUint(index, 10, 31)
		if err != nil {
			return segment{}, false
		}
		parsed.item = fmt.Sprintf("#%d", number)
	}
	parsed.stage = stage
	return parsed, stage != ""
}

// Covers reports whether a path is that of a chosen node, or of one beneath it.
func (p Pattern) Covers(path string) bool {
	for _, want := range p {
		var part string
		part, path, _ = strings.Cut(path, "/")
		got, _ := parseSegment(part)
		if got.stage != want.stage || got.attempt != want.attempt || want.item != "" && got.item != want.item {
			return false
		}
	}
	return true
}

// Find returns the chosen nodes that exist so far, and whether more may come. It is a Mistake if none
// ever can.
func (p Pattern) Find(root *Node) (found []*Node, open bool, err error) {
	found = []*Node{root}
	for _, want := range p {
		var next []*Node
		for _, around := range graphs(found, &open) {
			stage, missing := around.child(want.stage)
			if stage == nil {
				open, err = open || around.Plan() == nil && !around.Phase.Ended(), missing
			} else if item, missing := stage.part(want); item != nil {
				next = append(next, item)
			} else {
				open, err = open || missing == nil, missing
			}
		}
		if next == nil && err == nil && len(found) > 0 && !open {
			err = UserErrorf("stage %s has run no stages of its own", found[0].Path)
		}
		found = next
	}
	if found != nil || open {
		return found, open, nil
	}
	return nil, false, err
}

// graphs returns the nodes that have a run, with a loop's items in its place. It sets open if more may get one.
func graphs(nodes []*Node, open *bool) (found []*Node) {
	for _, node := range nodes {
		if node.Run != nil {
			found = append(found, node)
			continue
		}
		*open = *open || !node.Phase.Ended() && node.Work().Uses != nil
		for item := range node.Children() {
			if item.Run != nil {
				found = append(found, item)
			}
		}
	}
	return found
}

func (n *Node) child(name string) (*Node, error) {
	var others []string
	for child := range n.Children() {
		if child.Name == name {
			return child, nil
		}
		others = append(others, child.Name)
	}
	return nil, UserErrorf("%s has no stage %q: %s", n.Title(), name, suggest.Advice(name, others))
}

// part returns the item or the attempt of a stage that a segment chooses, as item does.
func (n *Node) part(want segment) (*Node, error) {
	item, err := n.item(want.item)
	if item == nil {
		return nil, err
	}
	return item.atAttempt(want.attempt)
}

// item returns an item, or the stage itself for none. With neither that nor an error, the item may yet begin.
func (n *Node) item(name string) (*Node, error) {
	if name == "" {
		return n, nil
	}
	if n.Loop == nil && (n.Phase.Ended() || n.Definition != nil && !n.Definition.HasLoop) {
		return nil, UserErrorf("stage %s has no items", n.Path)
	}
	for item := range n.Children() {
		if item.Name == name {
			return item, nil
		}
	}
	if index, _ := strconv.Atoi(name[1:]); n.Loop != nil && index >= int(n.Loop.Total) { // ParsePattern wrote it
		return nil, UserErrorf("stage %s has no item %s: it has %d, counted from 0", n.Path, name, n.Loop.Total)
	}
	if n.Phase.Ended() {
		return nil, UserErrorf("item %s%s never began", n.Path, name)
	}
	return nil, nil
}

// Title names the node in a sentence.
func (n *Node) Title() string {
	switch {
	case n.Path == "":
		return "run " + n.Name
	case n.Index != nil:
		return "item " + n.Path
	}
	return "stage " + n.Path
}
