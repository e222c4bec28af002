package source_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/convert/source"
)

// describeFindings returns the log's findings as text, each after "error " or "warning ".
func describeFindings(log *source.Log) (lines []string) {
	for _, finding := range log.Findings() {
		severity := "warning "
		if finding.Fatal {
			severity = "error "
		}
		lines = append(lines, severity+finding.String())
	}
	return lines
}

func TestReportUnread(t *testing.T) {
	const unknown = " is unknown, or has no meaning here: "
	for name, test := range map[string]struct {
		text string
		read func(*source.Node)
		// want is the start of the only finding, or empty if there must be none.
		want string
	}{
		"every field is read": {
			text: "a: {b: 1}",
			read: func(n *source.Node) { n.Get("a", "b") },
		},
		"MarkRead covers nested fields": {
			text: "a: {b: {c: 1}}",
			read: func(n *source.Node) { n.Get("a").MarkRead() },
		},
		"a field in a list is not read": {
			text: "- a: 1\n  extra: 2",
			read: func(n *source.Node) { n.Items()[0].Get("a") },
			want: `error f:2:3: the field "extra"` + unknown + "remove it",
		},
		"Has does not count as reading": {
			text: "a: 1",
			read: func(n *source.Node) { n.Has("a") },
			want: `error f:1:1: the field "a"` + unknown,
		},
		"a misspelt field": {
			text: "comand: x",
			read: func(n *source.Node) { n.Get("command") },
			want: `error f:1:1: the field "comand"` + unknown + `did you mean "command"?`,
		},
		"a field that only defines an anchor": {
			text: "shared: &x 1\na: *x",
			read: func(n *source.Node) { n.Get("a") },
			want: `warning f:1:1: "shared" is not a field`,
		},
		"each use of an alias is tracked separately": {
			text: "a: &x {c: 1}\nb: *x",
			read: func(n *source.Node) { n.Get("a", "c") },
			want: `error f:2:1: the field "b"` + unknown,
		},
		"a list in place of a map": {
			text: "a: [1]",
			read: func(n *source.Node) { n.Get("a", "b") },
			want: "error f:1:1: a must be a map of fields, not a list",
		},
		"text in place of a boolean": {
			text: "a: maybe",
			read: func(n *source.Node) { n.Get("a").Bool() },
			want: "error f:1:1: a must be true or false",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			document := mustParse(t, test.text)
			test.read(document)
			var log source.Log
			document.ReportUnread(&log)
			if test.want == "" {
				g.Expect(describeFindings(&log)).To(BeEmpty())
			} else {
				g.Expect(describeFindings(&log)).To(HaveExactElements(HavePrefix(test.want)))
			}
		})
	}
}

func TestMerge(t *testing.T) {
	for name, test := range map[string]struct{ over, under, want string }{
		"maps merge by key":        {`{a: {b: 1}}`, `{a: {b: 2, c: 2}, d: 2}`, `{"a":{"b":1,"c":2},"d":2}`},
		"null overrides nothing":   {`{a: null}`, `{a: 2}`, `{"a":2}`},
		"a plain list is replaced": {`[1]`, `[2, 3]`, `[1]`},
		"named entries merge by name": {
			`[{name: c}, {name: a, v: 1}]`,
			`[{name: a, v: 2, w: 2}, {name: b}]`,
			`[{"name":"a","v":1,"w":2},{"name":"b"},{"name":"c"}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			merged := source.Merge(mustParse(t, test.over), mustParse(t, test.under))
			NewWithT(t).Expect(merged.TextOrJSON()).To(Equal(test.want))
		})
	}
}

func TestReadingAMergedFieldMarksBothOriginals(t *testing.T) {
	over := mustParse(t, "a: 1")
	under := mustParse(t, "a: 2\nb: 2")
	source.Merge(over, under).Get("a")

	var log source.Log
	over.ReportUnread(&log)
	under.ReportUnread(&log)
	NewWithT(t).Expect(describeFindings(&log)).To(HaveExactElements(HavePrefix(`error f:2:1: the field "b"`)))
}

func TestFindingsAreSortedAndUnique(t *testing.T) {
	g := NewWithT(t)
	document := mustParse(t, "a: 1\nb: 2")
	var log source.Log
	log.Warnf(document.Get("b"), "second")
	log.Warnf(document.Get("a"), "first")
	log.Warnf(document.Get("b"), "second")
	log.WarnOnce(document.Get("a"), "second")
	log.Errorf(document.Get("absent"), "ignored")

	g.Expect(describeFindings(&log)).To(Equal([]string{"warning f:1:1: first", "warning f:2:1: second"}))
	g.Expect(log.Failed()).To(BeFalse())
}
