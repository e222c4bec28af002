package expr

import (
	"strings"
	"testing"
)

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{
		"plain {{ x }} ${X}", "$${{ a }} $$${{", "${{ 1 + 1 }}", "a${{ {'k': {'j': 1}} }}b${{ '}}' }}", `${{ r"\" + """}}""" }}`, "${{ // }}\n1 }}",
		"${{ stages.unit-test.outputs.?x.orValue('d') }}", "${{ range(3).map(i, toJSON([i])) }}", "${{ range(1000).map(a, range(1000).map(b, range(1000))) }}",
		"${{ fromJSON('[[[1]]]') }}", "${{", "${{ }}", "${{ '", "\xff${{ b'\\xff' }}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := (Vars{}).Render(strings.ReplaceAll(text, opener, "$"+opener)); err != nil || got != text {
			t.Errorf("escaped, it renders as %q, with %v", got, err)
		}
		_, unparsed := ParseTemplate(text)
		if got, err := (Vars{}).Render(text); err == nil && unparsed != nil || len(got) > MaxValueSize+len(text) {
			t.Errorf("it renders as %d bytes, though parsing gives %v", len(got), unparsed)
		}
	})
}
