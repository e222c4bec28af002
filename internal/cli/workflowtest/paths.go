package workflowtest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/suggest"
)

// A path names a stage or an item as the other commands do, as in deploy#1/push.

// findStage returns the stage that a path leads to. isExact is false if the path passes through a loop without naming
// one of its items.
func findStage(program *compile.Program, path string) (node *compile.Node, isExact bool, err error) {
	plan := program.Plan(v1alpha1.TemplateRef{})
	isExact = true
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if plan == nil {
			return nil, false, fmt.Errorf("%s has no stages of its own: end the path there", node.Name)
		}
		name, index, hasIndex := strings.Cut(part, "#")
		if node = plan.Stage(name); node == nil {
			return nil, false, fmt.Errorf("there is no stage %q: %s", name, suggest.Advice(name, stageNames(plan)))
		}
		if hasIndex && !node.HasLoop {
			return nil, false, fmt.Errorf("%s is not a loop: remove #%s", name, index)
		}
		if number, err := strconv.Atoi(index); hasIndex && (err != nil || number < 0 || strconv.Itoa(number) != index) {
			return nil, false, fmt.Errorf("an item is named by its index, as in %s#0", name)
		}
		if node.HasLoop && !hasIndex && i < len(parts)-1 {
			isExact = false
		}
		plan = nil
		if node.Origin.Graph != nil {
			plan = program.Plan(*node.Origin.Graph)
		}
	}
	return node, isExact, nil
}

func stageNames(plan *compile.Plan) []string {
	var names []string
	for _, node := range plan.Stages {
		names = append(names, node.Name)
	}
	return names
}

// findStub returns the key of the stub for a stage or an item, or "" if it has none. If several match, the one that
// names the most items wins.
func findStub(stubs map[string]Stub, path string) string {
	best := ""
	for _, key := range slices.Sorted(maps.Keys(stubs)) {
		isMoreSpecific := best == "" || strings.Count(key, "#") > strings.Count(best, "#")
		if isMoreSpecific && slices.EqualFunc(strings.Split(key, "/"), strings.Split(path, "/"), matchesPart) {
			best = key
		}
	}
	return best
}

func matchesPart(pattern, part string) bool {
	return pattern == part || strings.HasPrefix(part, pattern+"#")
}

// findImpossiblePart says why a path could not lead anywhere in a simulation that has ended: it names an item that its
// loop does not have, or is inside a nested run that a stub has replaced. Otherwise it returns nil.
func (s *simulation) findImpossiblePart(path string) error {
	parts := strings.Split(path, "/")
	for _, recordPath := range slices.Sorted(maps.Keys(s.records)) {
		record, recordParts := s.records[recordPath], strings.Split(recordPath, "/")
		last := len(recordParts) - 1
		if last >= len(parts) || !slices.EqualFunc(parts[:last], recordParts[:last], matchesPart) {
			continue
		}
		if record.isStubbed && last < len(parts)-1 && matchesPart(parts[last], recordParts[last]) {
			return fmt.Errorf("the stub for %s has replaced all its stages", recordPath)
		}
		index, isItem := strings.CutPrefix(parts[last], recordParts[last]+"#")
		if number, _ := strconv.Atoi(index); isItem && record.itemCount != nil && number >= int(*record.itemCount) {
			return fmt.Errorf("the items of %s are numbered from 0, and there are %d", recordPath, *record.itemCount)
		}
	}
	return nil
}
