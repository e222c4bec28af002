package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAFileOfParamsNeverRoundsAnInteger(t *testing.T) {
	g := NewWithT(t)
	const huge = "123456789012345678901234567890"
	read := func(text string) (map[string]string, error) { return ReadParams("p.yaml", strings.NewReader(text)) }

	g.Expect(read("id: " + huge + "\nids: [18446744073709551615, '" + huge + "']")).To(
		Equal(map[string]string{"id": huge, "ids": `[18446744073709551615,"` + huge + `"]`}))
	g.Expect(read(`{"ids": [` + huge + `]}`)).To(HaveKeyWithValue("ids", "["+huge+"]"))
	_, err := read("ids: [" + huge + "]")
	g.Expect(err).To(MatchError(ContainSubstring("p.yaml:1:7: YAML would round this integer")))
}
