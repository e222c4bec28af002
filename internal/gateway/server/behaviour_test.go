package server_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/server"
)

// largeSize is more than a bucket takes in one request.
const largeSize = 20 << 20

// storeTests has the behaviours that every kind of store must have.
var storeTests = map[string]func(*fixture){
	"blobs come back whole":                 blobsComeBackWhole,
	"many uploads at once all succeed":      manyUploadsSucceed,
	"a range is served":                     rangeIsServed,
	"a cut upload stores nothing":           cutUploadStoresNothing,
	"a download resumes after a restart":    downloadResumes,
	"blobs go with their owner":             blobsGoWithTheirOwner,
	"what is retained is deleted by hand":   retainedIsDeletedByHand,
	"the cache holds blobs for their users": cacheHoldsBlobs,
	"a kept log only grows":                 archivedLogOnlyGrows,
}

func runStoreTests(t *testing.T, repository string) {
	t.Helper()
	for name, behaviour := range storeTests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.repository = repository
			behaviour(f)
		})
	}
}

func TestVolume(t *testing.T) { runStoreTests(t, protocol.DefaultRepository) }

func blobsComeBackWhole(f *fixture) {
	run := f.createRun(strings.Repeat("long.", 50) + "run")
	step := f.asPod(f.startSleepingPod())
	var listing []protocol.ObjectInfo
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, largeSize} {
		content := randomText(size)
		blob := step.put(run, content)
		got, err := step.get(blob)
		f.Expect(err).NotTo(HaveOccurred())
		f.Expect(sha256.Sum256([]byte(got))).To(Equal(sha256.Sum256([]byte(content))), "%d bytes", size)
		listing = append(listing, protocol.ObjectInfo{Key: blob.Key, Size: int64(size)})
	}
	var listed []protocol.ObjectInfo
	f.Expect(json.Unmarshal([]byte(step.curl(http.MethodGet, f.path(run.folder())).Body), &listed)).To(Succeed())
	f.Expect(listed).To(ConsistOf(listing))
	f.Expect(step.curl(http.MethodGet, f.path(f.namespace+"/stages/"))).To(haveResponse(http.StatusOK, "[]"))
}

func manyUploadsSucceed(f *fixture) {
	run := f.createRun("build")
	step := f.asPod(f.startSleepingPod())
	content := []byte(randomText(1 << 20))
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			_, err := step.PutBytes(f.ctx, run.Scope, content)
			return err
		})
	}
	f.Expect(group.Wait()).To(Succeed())
	f.Expect(f.listKeys(run.folder())).To(HaveLen(20))
}

func rangeIsServed(f *fixture) {
	path := f.path(f.manager.put(f.createRun("build"), "0123456789").Key)
	f.Expect(f.manager.curl(http.MethodGet, path, "Range", "bytes=7-")).To(And(
		HaveField("Code", http.StatusPartialContent), HaveField("Body", "789"),
		HaveField("Header", And(
			HaveKeyWithValue("Content-Range", ConsistOf("bytes 7-9/10")),
			HaveKeyWithValue("Content-Length", ConsistOf("3")),
		))))
	f.Expect(f.manager.curl(http.MethodGet, path, "Range", "bytes=2-3")).To(haveResponse(http.StatusOK, "0123456789"))
	f.Expect(f.manager.curl(http.MethodGet, path, "Range", "bytes=11-")).
		To(HaveField("Code", http.StatusRequestedRangeNotSatisfiable))
}

func cutUploadStoresNothing(f *fixture) {
	run := f.createRun("build")
	cut := errors.New("cut")
	for _, size := range []int{10, 1 << 20, 2 * largeSize} {
		_, err := f.manager.Put(f.ctx, run.Scope, false, func(w io.Writer) error {
			_, err := w.Write(make([]byte, size))
			return errors.Join(err, cut)
		})
		f.Expect(err).To(MatchError(cut))
	}
	// Stopping the gateway waits until its handlers have returned.
	cluster.StopGateway()
	left := f.listFiles(cluster.GatewayDir())
	f.Expect(cluster.StartGateway()).To(Succeed())
	f.Expect(left).To(BeEmpty())
	f.Expect(f.listKeys(run.folder())).To(BeEmpty())
}

func downloadResumes(f *fixture) {
	// The blob is larger than the sockets' buffers, so the stop interrupts the download.
	blob := f.manager.put(f.createRun("build"), randomText(3*largeSize))
	retried := false
	f.manager.RetryTimeout = time.Minute
	f.manager.OnRetry = func(error) {
		retried = true
		f.Expect(cluster.StartGateway()).To(Succeed())
	}
	f.Expect(f.manager.Get(f.ctx, blob, func(r io.Reader) error {
		_, err := io.CopyN(io.Discard, r, 1<<20)
		cluster.StopGateway()
		return err
	})).To(Succeed())
	f.Expect(retried).To(BeTrue())
}

func blobsGoWithTheirOwner(f *fixture) {
	run := f.createRun("build")
	stage := f.createStage("build")
	neighbour := f.createRun("build-2")
	gone := f.manager.put(run, "gone")
	retained := f.manager.retain(run, "retained")
	other := f.manager.put(neighbour, "other")
	f.manager.put(stage, "gone too")
	f.Expect(retained.Key).
		To(HavePrefix(fmt.Sprintf("%s/retained/build/%s/manager/", f.namespace, run.object.GetUID())))

	f.delete(run.object)
	f.delete(stage.object)
	namesakes := f.manager.put(f.createRun("build"), "the namesake's")
	f.Eventually(f.listKeys).WithArguments(f.namespace + "/").Should(ConsistOf(retained.Key, other.Key, namesakes.Key))
	f.Expect(f.manager.tryGet(gone)).
		To(beRejectedWith(http.StatusNotFound,
			"gone from repository "+f.repository+", as happens when its run is deleted"))
}

func retainedIsDeletedByHand(f *fixture) {
	run := f.createRun("build")
	person := f.asPod(nil)
	first := f.manager.retain(run, "1")
	second := f.manager.retain(run, "2")
	other := f.manager.retain(f.createRun("build-2"), "3")
	owned := f.manager.put(run, "4")
	f.Expect(person.curl(http.MethodDelete, f.path(first.Key))).
		To(haveResponse(http.StatusForbidden, "may not delete workflowruns"))

	f.create(&rbacv1.RoleBinding{
		ObjectMeta: f.meta("edit"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "step"}},
	})
	remove := func(key string) int { return person.curl(http.MethodDelete, f.path(key)).Code }
	f.Eventually(remove).WithArguments(first.Key).Should(Equal(http.StatusNoContent))
	f.Expect(remove(first.Key)).To(Equal(http.StatusNoContent))
	invalidKeys := []string{
		owned.Key, run.folder(), f.namespace + "/", f.namespace + "/retained", f.namespace + "/retained/build",
	}
	for _, key := range invalidKeys {
		f.Expect(remove(key)).To(Equal(http.StatusBadRequest), key)
	}
	f.Expect(remove("default/retained/")).To(Equal(http.StatusForbidden))
	f.Expect(f.listKeys(f.namespace + "/")).To(ConsistOf(second.Key, other.Key, owned.Key))
	f.Expect(remove(f.namespace + "/retained/build/")).To(Equal(http.StatusNoContent))
	f.Expect(f.listKeys(f.namespace + "/")).To(ConsistOf(other.Key, owned.Key))
}

func cacheHoldsBlobs(f *fixture) {
	clock := clocktesting.NewFakeClock(time.Now())
	f.restart(func(_ *rest.Config, options *server.Options) { options.Clock = clock })
	keysAfterSweep := func() []string {
		clock.Step(server.SweepInterval)
		return f.listKeys(f.namespace + "/")
	}
	maker := f.createRun("maker")
	user := f.createRun("user")
	used := f.manager.put(maker, "used")
	unused := f.manager.put(maker, "unused")
	f.manager.put(maker, "not cached")
	entry := protocol.CacheEntry{
		Outputs: map[string]json.RawMessage{"id": json.RawMessage("9007199254740993")},
		Blobs:   []protocol.Blob{used},
		MaxAge:  9000 * time.Hour,
	}
	f.Expect(f.manager.LookupCacheEntry(f.ctx, user.Scope, "used", time.Hour)).To(BeNil())
	f.Expect(f.manager.PutCacheEntry(f.ctx, maker.Scope, "used", entry)).To(Succeed())
	unusedEntry := protocol.CacheEntry{Blobs: []protocol.Blob{unused}, MaxAge: entry.MaxAge}
	f.Expect(f.manager.PutCacheEntry(f.ctx, maker.Scope, "unused", unusedEntry)).To(Succeed())

	f.delete(maker.object)
	f.Eventually(keysAfterSweep).Should(ConsistOf(used.Key, unused.Key))
	f.Expect(f.manager.LookupCacheEntry(f.ctx, user.Scope, "used", entry.MaxAge)).To(Equal(&entry))

	clock.Step(entry.MaxAge)
	f.Expect(f.manager.LookupCacheEntry(f.ctx, user.Scope, "used", 2*entry.MaxAge)).To(BeNil())
	f.Eventually(keysAfterSweep).Should(ConsistOf(used.Key))
	f.Expect(f.manager.get(used)).To(Equal("used"))

	f.delete(user.object)
	f.Eventually(keysAfterSweep).Should(BeEmpty())
}

func archivedLogOnlyGrows(f *fixture) {
	run := f.createRun("build")
	pod := f.startPod(corev1.PodRunning, shell("main", `trap "echo last; exit" TERM; echo first; sleep 3600 & wait`))
	kept := func() string {
		f.Expect(f.manager.ArchiveLogs(f.ctx, run.Scope, pod.Name)).To(Succeed())
		return f.readLog(run.folder() + "logs/" + pod.Name + "/main.log")
	}
	f.Eventually(kept).Should(Equal("first\n"))
	f.patch(pod, `{"spec": {"activeDeadlineSeconds": 1}}`)
	f.waitForPhase(pod, corev1.PodFailed)
	f.Expect(kept()).To(Equal("first\nlast\n"))
	f.Expect(kept()).To(Equal("first\nlast\n"))

	f.delete(pod)
	f.Expect(kept()).To(Equal("first\nlast\n"))
	silent := &corev1.Pod{ObjectMeta: f.meta(pod.Name), Spec: pod.Spec}
	silent.Labels = pod.Labels
	silent.Spec.ActiveDeadlineSeconds = nil
	silent.Spec.Containers = []corev1.Container{shell("main", "true")}
	f.create(silent)
	f.waitForPhase(silent, corev1.PodSucceeded)
	f.Expect(kept()).To(Equal("first\nlast\n"))
}
