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

// dnsLabel is the name of a template or a stage. It depends on nothing else, so separate conversions agree.
func dnsLabel(name string) string {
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

func (taken stageNames) reserve(wanted string) string {
	name := dnsLabel(wanted)
	for number := 2; taken[name]; number++ {
		name = dnsLabel(fmt.Sprint(wanted, "-", number))
	}
	taken[name] = true
	return name
}
