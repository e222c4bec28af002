package runner

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// fakeGateway keeps blobs in memory.
type fakeGateway struct {
	*httptest.Server
	mutex sync.Mutex
	blobs [][]byte
	// refusal, if set, is the status of every answer.
	refusal int
}

func newFakeGateway(t *testing.T) *fakeGateway {
	g := &fakeGateway{}
	g.Server = httptest.NewTLSServer(g)
	t.Cleanup(g.Close)
	return g
}

func (g *fakeGateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	index, _ := strconv.Atoi(path.Base(r.URL.Path))
	switch {
	case g.refusal != 0 || err != nil:
		http.Error(w, "no room", max(g.refusal, http.StatusBadRequest))
	case r.Method == http.MethodPost:
		g.blobs = append(g.blobs, body)
		_ = json.NewEncoder(w).Encode(protocol.ObjectInfo{Key: strconv.Itoa(len(g.blobs) - 1), Size: int64(len(body))})
	case index < len(g.blobs):
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(g.blobs[index]))
	default:
		http.Error(w, "it is gone", http.StatusNotFound)
	}
}

func (g *fakeGateway) blob(blob protocol.Blob) string {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	index, _ := strconv.Atoi(blob.Key)
	return string(g.blobs[index])
}

// runnerOptions writes a plan, and returns the options for a pod with two containers and a new shared folder.
func (g *fakeGateway) runnerOptions(t *testing.T, plan Plan) Options {
	t.Helper()
	options := Options{PlanDir: t.TempDir(), SharedDir: t.TempDir(), ContainerCount: 2}
	options.ResultPath = filepath.Join(options.SharedDir, "result")
	encoded, _ := json.Marshal(plan)
	for name, content := range map[string][]byte{
		PlanFile: encoded, gatewayclient.AddressFile: []byte(g.URL), gatewayclient.TokenFile: []byte("token"),
		gatewayclient.CAFile: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.Certificate().Raw}),
	} {
		if err := os.WriteFile(filepath.Join(options.PlanDir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return options
}
