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

// dnsLabel returns the Windlass name of a template or a stage.
// It depends only on the Argo name, so files that are converted separately still refer to each other correctly.
func dnsLabel(name string) string {
	name = strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if first, _, _ := strings.Cut(name, "-"); !translate.IsIdentifier(first) {
		name = strings.TrimSuffix("the-"+name, "-")
	}
	return names.LabelValue(name)
}

// identifier returns the Windlass name of a param or an output.
func identifier(name string) string {
	name = notInIdentifier.ReplaceAllString(name, "_")
	if !translate.IsIdentifier(name) {
		return "the_" + name
	}
	return name
}

// stageNames holds the names that the stages of one graph already have.
type stageNames map[string]bool

// reserve returns an unused stage name. It adds a number to the wanted name if that is taken.
func (taken stageNames) reserve(wanted string) string {
	name := dnsLabel(wanted)
	for number := 2; taken[name]; number++ {
		name = dnsLabel(fmt.Sprint(wanted, "-", number))
	}
	taken[name] = true
	return name
}
