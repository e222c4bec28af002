package server_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/server"
)

func (s *scene) onVolume(key string) string {
	return filepath.Join(cluster.GatewayDir(), keys.Path(key, s.namespaceUID))
}

func TestDamagedBlobIsNotTakenForWhole(t *testing.T) {
	s := newScene(t)
	blob := s.manager.put(s.run("build"), "content")
	for content, want := range map[string]string{"Content": "its checksum is wrong", "con": "it has 3 bytes, and not 7"} {
		s.Expect(os.WriteFile(s.onVolume(blob.Key), []byte(content), 0o600)).To(Succeed())
		s.Expect(s.manager.tryGet(blob)).To(MatchError("the stored copy is damaged: " + want))
	}
}

func TestOnlyPlainKeysOfBlobsAndLogsAreServed(t *testing.T) {
	s := newScene(t)
	run := s.run("build")
	blob := s.manager.put(run, "content")
	s.Expect(s.manager.PutCacheEntry(s.ctx, run.Scope, "hash", protocol.CacheEntry{Blobs: []protocol.Blob{blob}, MaxAge: time.Hour})).To(Succeed())
	holds, err := os.ReadDir(s.onVolume(run.folder() + "holds"))
	s.Expect(holds, err).To(HaveLen(1))

	for _, key := range []string{
		"", s.namespace, "default/../" + blob.Key, "default/%2e%2e/" + blob.Key, "./" + blob.Key, blob.Key + "/", blob.Key + "%00",
		strings.Replace(blob.Key, "/", "//", 1), strings.Replace(blob.Key, "/", "%2F", 1), strings.ToUpper(blob.Key),
		s.namespace + "/cache/hash", s.namespace + "/cache/", run.folder() + "holds/", run.folder() + "holds/" + holds[0].Name(),
	} {
		s.Expect(s.manager.curl(http.MethodGet, s.path(key))).To(HaveField("Code", http.StatusBadRequest), key)
	}
	uid := string(run.object.GetUID())
	for _, to := range []string{"retained/build/" + uid, "cache/build/" + uid, "runs/Build/" + uid, "runs/build/1", run.Owner + "?retain=yes"} {
		s.Expect(s.manager.curl(http.MethodPost, s.path(s.namespace+"/"+to))).To(HaveField("Code", http.StatusBadRequest), to)
	}
	s.Expect(s.keys(s.namespace + "/")).To(ConsistOf(blob.Key))
}

func TestStartSweepsRecordedRunsThatWereDeletedMeanwhile(t *testing.T) {
	s := newScene(t)
	deleted, replaced, alive := s.run("deleted"), s.run("replaced"), s.run("alive")
	s.manager.put(deleted, "gone")
	s.manager.put(replaced, "gone")
	kept, foreign := s.onVolume(s.manager.put(alive, "kept").Key), s.onVolume(deleted.folder()+"notes.txt")
	for _, run := range []owner{deleted, replaced} {
		s.end(run, 0, v1alpha1.PhaseSucceeded)
		s.Eventually(s.confirm).WithArguments(run).Should(Succeed())
	}

	cluster.StopGateway()
	s.delete(deleted.object)
	s.delete(replaced.object)
	s.run("replaced")
	s.Expect(os.WriteFile(kept+".17f.tmp", nil, 0o600)).To(Succeed())
	s.Expect(os.WriteFile(foreign, nil, 0o600)).To(Succeed())
	s.Expect(os.MkdirAll(s.onVolume(s.namespace+"/stages/empty"), 0o700)).To(Succeed())
	s.Expect(cluster.StartGateway()).To(Succeed())

	s.Eventually(s.files).WithArguments(cluster.GatewayDir()).Should(ConsistOf(kept, foreign))
	s.Eventually(s.onVolume).WithArguments(s.namespace + "/stages").ShouldNot(BeADirectory())
	s.Eventually(s.onVolume).WithArguments(s.namespace + "/runs/replaced").ShouldNot(BeADirectory())
}

func TestNothingIsSweptUnlessTheAPIServerSaysThatItsOwnerIsGone(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusInternalServerError} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			s, clock := newScene(t), clocktesting.NewFakeClock(time.Now())
			var asked atomic.Int64
			s.restart(func(config *rest.Config, options *server.Options) {
				options.Clock = clock
				answering(func(request *http.Request) int {
					if !strings.HasSuffix(request.URL.Path, s.namespace+"/workflowruns/build") {
						return 0
					}
					asked.Add(1)
					return code
				})(config, options)
			})
			run := s.run("build")
			blob := s.manager.put(run, "content")
			s.delete(run.object)
			// By the third question, a round that had an answer is over.
			s.Eventually(func() int64 {
				clock.Step(server.SweepInterval)
				return asked.Load()
			}).Should(BeNumerically(">=", 3))
			s.Expect(s.manager.get(blob)).To(Equal("content"))
		})
	}
}
