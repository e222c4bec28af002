//go:build chaos

package chaos

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// witness keeps the record of side effects: a file to which the steps' own processes append, as does the
// server that the calls go to. Windlass has no part in it.
type witness struct{ path, url string }

// entry is a line of the record.
type entry struct {
	// event is `in` or `out`.
	event, key string
	attempt    int
	// result is a token, `failed` or `stopped` on the way out.
	result string
}

func (e entry) succeeded() bool {
	return e.event == "out" && e.result != "failed" && e.result != "stopped"
}

func (e entry) isCall() bool {
	return strings.HasSuffix(e.key, "/GET") || strings.HasSuffix(e.key, "/POST")
}

func newWitness(t *testing.T) *witness {
	t.Helper()
	path := filepath.Join(t.TempDir(), "record")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := rand.Text()
		fmt.Fprintf(file, "in %s %s -\nout %[1]s %[2]s %s\n", r.FormValue("key"), r.FormValue("attempt"), token)
		time.Sleep(100 * time.Millisecond) // it has taken effect, and the caller does not know yet
		fmt.Fprint(w, token)
	}))
	t.Cleanup(func() { server.Close(); _ = file.Close() })
	return &witness{path: path, url: server.URL}
}

func (w *witness) entries(g Gomega) (all []entry) {
	text, err := os.ReadFile(w.path)
	g.Expect(err).NotTo(HaveOccurred())
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break // it is being written
		}
		var e entry
		g.Expect(fmt.Sscan(line, &e.event, &e.key, &e.attempt, &e.result)).To(Equal(4))
		all = append(all, e)
	}
	return all
}
