package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestOutputs(t *testing.T) {
	for name, c := range map[string]struct {
		json     string
		terminal bool
		want     string
	}{
		"string": {json: `"a = \"b\""`, want: "x=a = \"b\"\n"},
		"null":   {json: `null`, want: "x=null\n"},
		"object": {
			json: `{"n": 9007199254740993, "s": "\u003c\n"}`,
			want: `x={"n":9007199254740993,"s":"<\n"}` + "\n",
		},
		"lines":                   {json: `"a\n  b\n"`, want: "x<<EOF\na\n  b\n\nEOF\n"},
		"lines that hold the end": {json: `"EOF\nEOF_"`, want: "x<<EOF__\nEOF\nEOF_\nEOF__\n"},
		"control bytes in a pipe": {json: `"\u001b[2J"`, want: "x=\x1b[2J\n"},
		"control bytes on a screen": {
			json:     `"\u001b[2J\ta\r\nb"`,
			terminal: true,
			want:     "x<<EOF\n\\x1b[2J\ta\\r\nb\nEOF\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var out strings.Builder
			g.Expect(writeOutputs(&out, "", v1alpha1.Values{"x": {Raw: []byte(c.json)}}, c.terminal)).To(Succeed())
			g.Expect(out.String()).To(Equal(c.want))
		})
	}
}
