package agent

import (
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestHowMuchOfABodyIsKept(t *testing.T) {
	const large = maxSmallBodySize + 1
	for name, tc := range map[string]struct {
		usage          bodyUsage
		size, wantKept int
		wantWait       bool
	}{
		"a small body that is read": {bodyUsage{inMemory: true}, 10, 10, false},
		"a large body that is read": {bodyUsage{inMemory: true}, large, large, true},
		"a large body that is not":  {bodyUsage{}, large, unusedBodyPrefixSize, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			response := &http.Response{Body: io.NopCloser(strings.NewReader(strings.Repeat("x", tc.size)))}
			var bodyCopy strings.Builder
			waited := false

			body, err := readBody(response, tc.usage, &bodyCopy, func() error {
				waited = true
				return nil
			})

			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(body).To(HaveLen(tc.wantKept))
			g.Expect(bodyCopy.Len()).To(Equal(tc.size))
			g.Expect(waited).To(Equal(tc.wantWait))
		})
	}
}

func TestABodyThatIsDeclaredTooLargeIsRefused(t *testing.T) {
	response := &http.Response{ContentLength: maxResponseSize + 1, Body: io.NopCloser(strings.NewReader(""))}
	NewWithT(t).Expect(readBody(response, bodyUsage{}, nil, nil)).Error().To(MatchError(ContainSubstring("64 MiB")))
}

func TestConvertToUTF8(t *testing.T) {
	for _, tc := range []struct{ contentType, body, want string }{
		{"text/plain; charset=iso-8859-1", "caf\xe9", "café"},
		{"text/plain; charset=iso-8859-1", "café", "café"},
		{"text/plain; charset=utf-8", "caf\xe9", "caf\xe9"},
		{"text/plain", "caf\xe9", "caf\xe9"},
	} {
		got := convertToUTF8([]byte(tc.body), http.Header{"Content-Type": {tc.contentType}})
		NewWithT(t).Expect(string(got)).To(Equal(tc.want), tc.contentType)
	}
}
