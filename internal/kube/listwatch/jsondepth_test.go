package listwatch

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	. "github.com/onsi/gomega"
)

func limited(t *testing.T, text string) string {
	t.Helper()
	data, err := io.ReadAll(&depthLimiter{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(text)))})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func nested(opening, inner, closing string, depth int) string {
	return strings.Repeat(opening, depth) + inner + strings.Repeat(closing, depth)
}

func TestWhatIsNotTooDeepIsUnchanged(t *testing.T) {
	for _, text := range []string{
		nested("[", "1", "]", maxDepth-1),
		`{"script": "\\", "text": "\"` + strings.Repeat("[{", maxDepth) + `"}`,
	} {
		NewWithT(t).Expect(limited(t, text)).To(Equal(text))
	}
}

func TestWhatIsTooDeepIsEmptiedAndItsNeighboursAreKept(t *testing.T) {
	for _, deep := range []string{nested("[", `"]\""`, "]", 20000), nested(`{"}":`, "1", "}", 20000)} {
		g := NewWithT(t)
		var decoded struct{ Before, After string }
		text := `{"before": "a", "deep": ` + deep + `, "after": "b"}`
		g.Expect(json.Unmarshal([]byte(text), &decoded)).NotTo(Succeed())
		g.Expect(json.Unmarshal([]byte(limited(t, text)), &decoded)).To(Succeed())
		g.Expect(decoded.Before + decoded.After).To(Equal("ab"))
	}
}
