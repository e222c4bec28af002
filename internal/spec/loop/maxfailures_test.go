package loop

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestMaxFailuresIsACountOrAPercentage(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct {
		text        string
		items, want int32
	}{
		{"3", 100, 3},
		{"29%", 100, 29},
		{"10%", 19, 1},
		{"0.5%", 1_000_000, 5_000},
		{"100%", 7, 7},
		{"0%", 7, 0},
		{"50%", 0, 0},
	} {
		g.Expect(ParseMaxFailures(c.text, c.items)).To(Equal(c.want), "%+v", c)
	}
	for _, text := range []string{"101%", "-1%", "%", "10 %", "1e1%", "0.5", "-1"} {
		g.Expect(ParseMaxFailures(text, 10)).Error().To(MatchError(ContainSubstring("or a percentage")), text)
	}
}
