package convert

import (
	"fmt"
	"regexp"
	"strings"

	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/kube/names"
)

var (
	notInLabel      = regexp.MustCompile(`[^a-z0-9]+`)
	notInIdentifier = regexp.MustCompile(`[^A-Za-z0-9_]`)
)

// label is the name of a template or a stage. It depends on nothing else, so separate conversions agree.
func label(name string) string {
	name = strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if first, _, _ := strings.Cut(name, "-"); !translate.IsIdentifier(first) {
		name = strings.TrimSuffix("the-"+name, "-")
	}
	return names.LabelValue(name)
}

// identifier is the name of a param or an output.
func identifier(name string) string {
	if name = notInIdentifier.ReplaceAllString(name, "_"); !translate.IsIdentifier(name) {
		return "the_" + name
	}
	return name
}

// stageNames hands out the names of one graph.
type stageNames map[string]bool

func (taken stageNames) take(wanted string) string {
	name := label(wanted)
	for number := 2; taken[name]; number++ {
		name = label(fmt.Sprint(wanted, "-", number))
	}
	taken[name] = true
	return name
}
