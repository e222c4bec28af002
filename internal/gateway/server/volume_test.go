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

func (f *fixture) volumePath(key string) string {
	return filepath.Join(cluster.GatewayDir(), keys.Path(key, f.namespaceUID))
}

func TestDamagedBlobIsNotTakenForWhole(t *testing.T) {
	f := newFixture(t)
	blob := f.manager.put(f.createRun("build"), "content")
	damagedContents := map[string]string{
		"Content": "its checksum is wrong",
		"con":     "it has 3 bytes, and not 7",
	}
	for content, want := range damagedContents {
		f.Expect(os.WriteFile(f.volumePath(blob.Key), []byte(content), 0o600)).To(Succeed())
		f.Expect(f.manager.tryGet(blob)).To(MatchError("the stored copy is damaged: " + want))
	}
}

func TestOnlyPlainKeysOfBlobsAndLogsAreServed(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	blob := f.manager.put(run, "content")
	entry := protocol.CacheEntry{Blobs: []protocol.Blob{blob}, MaxAge: time.Hour}
	f.Expect(f.manager.PutCacheEntry(f.ctx, run.Scope, "hash", entry)).To(Succeed())
	holds, err := os.ReadDir(f.volumePath(run.folder() + "holds"))
	f.Expect(holds, err).To(HaveLen(1))

	for _, key := range []string{
		"", f.namespace, "default/../" + blob.Key, "default/%2e%2e/" + blob.Key,
		"./" + blob.Key, blob.Key + "/", blob.Key + "%00",
		strings.Replace(blob.Key, "/", "//", 1), strings.Replace(blob.Key, "/", "%2F", 1), strings.ToUpper(blob.Key),
		f.namespace + "/cache/hash", f.namespace + "/cache/",
		run.folder() + "holds/", run.folder() + "holds/" + holds[0].Name(),
	} {
		f.Expect(f.manager.curl(http.MethodGet, f.path(key))).To(HaveField("Code", http.StatusBadRequest), key)
	}
	uid := string(run.object.GetUID())
	invalidOwners := []string{
		"retained/build/" + uid, "cache/build/" + uid, "runs/Build/" + uid, "runs/build/1", run.Owner + "?retain=yes",
	}
	for _, to := range invalidOwners {
		f.Expect(f.manager.curl(http.MethodPost, f.path(f.namespace+"/"+to))).
			To(HaveField("Code", http.StatusBadRequest), to)
	}
	f.Expect(f.listKeys(f.namespace + "/")).To(ConsistOf(blob.Key))
}

func TestStartSweepsRecordedRunsThatWereDeletedMeanwhile(t *testing.T) {
	f := newFixture(t)
	deleted := f.createRun("deleted")
	replaced := f.createRun("replaced")
	alive := f.createRun("alive")
	f.manager.put(deleted, "gone")
	f.manager.put(replaced, "gone")
	kept := f.volumePath(f.manager.put(alive, "kept").Key)
	foreign := f.volumePath(deleted.folder() + "notes.txt")
	for _, run := range []owner{deleted, replaced} {
		f.endRound(run, 0, v1alpha1.PhaseSucceeded)
		f.Eventually(f.confirm).WithArguments(run).Should(Succeed())
	}

	cluster.StopGateway()
	f.delete(deleted.object)
	f.delete(replaced.object)
	f.createRun("replaced")
	f.Expect(os.WriteFile(kept+".17f.tmp", nil, 0o600)).To(Succeed())
	f.Expect(os.WriteFile(foreign, nil, 0o600)).To(Succeed())
	f.Expect(os.MkdirAll(f.volumePath(f.namespace+"/stages/empty"), 0o700)).To(Succeed())
	f.Expect(cluster.StartGateway()).To(Succeed())

	f.Eventually(f.listFiles).WithArguments(cluster.GatewayDir()).Should(ConsistOf(kept, foreign))
	f.Eventually(f.volumePath).WithArguments(f.namespace + "/stages").ShouldNot(BeADirectory())
	f.Eventually(f.volumePath).WithArguments(f.namespace + "/runs/replaced").ShouldNot(BeADirectory())
}

func TestNothingIsSweptUnlessTheAPIServerSaysThatItsOwnerIsGone(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusInternalServerError} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			f := newFixture(t)
			clock := clocktesting.NewFakeClock(time.Now())
			var asked atomic.Int64
			f.restart(func(config *rest.Config, options *server.Options) {
				options.Clock = clock
				interceptAPIRequests(func(request *http.Request) int {
					if !strings.HasSuffix(request.URL.Path, f.namespace+"/workflowruns/build") {
						return 0
					}
					asked.Add(1)
					return code
				})(config, options)
			})
			run := f.createRun("build")
			blob := f.manager.put(run, "content")
			f.delete(run.object)
			// By the third request, any sweep that got a response has finished.
			f.Eventually(func() int64 {
				clock.Step(server.SweepInterval)
				return asked.Load()
			}).Should(BeNumerically(">=", 3))
			f.Expect(f.manager.get(blob)).To(Equal("content"))
		})
	}
}
