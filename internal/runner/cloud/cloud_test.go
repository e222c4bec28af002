package cloud

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAMissingFileCountsAsNotFound(t *testing.T) {
	for _, tc := range []struct {
		status                  int
		wantError, wantNotFound bool
	}{
		{http.StatusOK, false, false},
		{http.StatusNotFound, true, true},
		{http.StatusForbidden, true, false},
	} {
		t.Run(http.StatusText(tc.status), func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(tc.status)
				_, _ = io.WriteString(w, "content")
			}))
			defer server.Close()
			location := json.RawMessage(fmt.Sprintf(`{"http":{"url":%q}}`, server.URL))
			target := filepath.Join(t.TempDir(), "file")

			err := locationClient{}.Fetch(t.Context(), location, "", target)

			g.Expect(err != nil).To(Equal(tc.wantError), "%v", err)
			g.Expect(locationClient{}.IsNotFound(err)).To(Equal(tc.wantNotFound))
			if !tc.wantError {
				g.Expect(os.ReadFile(target)).To(BeEquivalentTo("content"))
			}
		})
	}
}
