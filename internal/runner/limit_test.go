package runner

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAReportFitsItsLimitOrNamesWhatDoesNot(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit, size := Limit(rapid.IntRange(1, 40).Draw(t, "containers")), rapid.IntRange(0, 2*MaxResult).Draw(t, "size")
		stdout := &head{}
		_, _ = stdout.Write([]byte(strings.Repeat("x", size)))
		result := collect([]Source{{Name: "out"}}, stdout, limit)
		whole, named := len(result.Texts["out"]) == size, result.Problem != nil && result.Problem.Output == "out"
		if len(result.Encode()) > limit || whole == named || named && size < limit-50 {
			t.Fatalf("a report of %d bytes, with the problem %+v", len(result.Encode()), result.Problem)
		}
	})
}
