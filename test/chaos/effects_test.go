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

// effectLog is the record of what really ran. It is a file to which each step's process appends lines (see stepScript),
// as does the server that the `http` stages call. Windlass has no part in writing it.
type effectLog struct {
	path      string
	serverURL string
}

// The events in the log.
const (
	eventStart = "in"
	eventEnd   = "out"
)

// effect is one line of the log, such as "out run-3/s1/0 2 t4711".
type effect struct {
	event string
	// key names the stage or item. See runPlan.
	key     string
	attempt int
	// result is set for eventEnd. It is "failed", "stopped", or the token that the work produced as its output.
	result string
}

func (e effect) isSuccess() bool {
	return e.event == eventEnd && e.result != "failed" && e.result != "stopped"
}

func (e effect) isCall() bool {
	return strings.HasSuffix(e.key, "/GET") || strings.HasSuffix(e.key, "/POST")
}

// attemptName identifies the effect's attempt. stepScript prints the same text, which checkHistory looks for in logs.
func (e effect) attemptName() string { return attemptName(e.key, e.attempt) }

func attemptName(key string, attempt int) string {
	return fmt.Sprintf("attempt %d of %s", attempt, key)
}

// newEffectLog creates the file, and starts the server for the `http` stages.
func newEffectLog(t *testing.T) *effectLog {
	t.Helper()
	path := filepath.Join(t.TempDir(), "record")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := rand.Text()
		fmt.Fprintf(file, "in %s %s -\nout %[1]s %[2]s %s\n", r.FormValue("key"), r.FormValue("attempt"), token)
		// This leaves time for a fault after the call has taken effect, but before the caller knows that.
		time.Sleep(100 * time.Millisecond)
		fmt.Fprint(w, token)
	}))
	t.Cleanup(func() {
		server.Close()
		_ = file.Close()
	})
	return &effectLog{path: path, serverURL: server.URL}
}

// read returns the lines that have been written so far.
func (l *effectLog) read(g Gomega) (effects []effect) {
	text, err := os.ReadFile(l.path)
	g.Expect(err).NotTo(HaveOccurred())
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break // this line is still being written
		}
		var e effect
		g.Expect(fmt.Sscan(line, &e.event, &e.key, &e.attempt, &e.result)).To(Equal(4))
		effects = append(effects, e)
	}
	return effects
}
