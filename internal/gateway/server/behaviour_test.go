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

// large is more than a bucket takes in one request.
const large = 20 << 20

// behaviours is what every kind of store does alike.
var behaviours = map[string]func(*scene){
	"blobs come back whole":                 blobsComeBackWhole,
	"many uploads at once take turns":       uploadsTakeTurns,
	"a range is served":                     rangeIsServed,
	"a cut upload stores nothing":           cutUploadStoresNothing,
	"a download resumes after a restart":    downloadResumes,
	"blobs go with their owner":             blobsGoWithTheirOwner,
	"what is retained is deleted by hand":   retainedIsDeletedByHand,
	"the cache holds blobs for their users": cacheHoldsBlobs,
	"a kept log only grows":                 keptLogOnlyGrows,
}

func behave(t *testing.T, repository string) {
	t.Helper()
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.repository = repository
			behaviour(s)
		})
	}
}

func TestVolume(t *testing.T) { behave(t, protocol.DefaultRepository) }

func blobsComeBackWhole(s *scene) {
	run, step := s.run(strings.Repeat("long.", 50)+"run"), s.as(s.running())
	var listing []protocol.ObjectInfo
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, large} {
		content := noise(size)
		blob := step.put(run, content)
		got, err := step.get(blob)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(sha256.Sum256([]byte(got))).To(Equal(sha256.Sum256([]byte(content))), "%d bytes", size)
		listing = append(listing, protocol.ObjectInfo{Key: blob.Key, Size: int64(size)})
	}
	var listed []protocol.ObjectInfo
	s.Expect(json.Unmarshal([]byte(step.curl(http.MethodGet, s.path(run.folder())).Body), &listed)).To(Succeed())
	s.Expect(listed).To(ConsistOf(listing))
	s.Expect(step.curl(http.MethodGet, s.path(s.namespace+"/stages/"))).To(answered(http.StatusOK, "[]"))
}

func uploadsTakeTurns(s *scene) {
	run, step, content := s.run("build"), s.as(s.running()), []byte(noise(1<<20))
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			_, err := step.PutBytes(s.ctx, run.Scope, content)
			return err
		})
	}
	s.Expect(group.Wait()).To(Succeed())
	s.Expect(s.keys(run.folder())).To(HaveLen(20))
}

func rangeIsServed(s *scene) {
	path := s.path(s.manager.put(s.run("build"), "0123456789").Key)
	s.Expect(s.manager.curl(http.MethodGet, path, "Range", "bytes=7-")).To(And(
		HaveField("Code", http.StatusPartialContent), HaveField("Body", "789"),
		HaveField("Header", And(HaveKeyWithValue("Content-Range", ConsistOf("bytes 7-9/10")), HaveKeyWithValue("Content-Length", ConsistOf("3"))))))
	s.Expect(s.manager.curl(http.MethodGet, path, "Range", "bytes=2-3")).To(answered(http.StatusOK, "0123456789"))
	s.Expect(s.manager.curl(http.MethodGet, path, "Range", "bytes=11-")).To(HaveField("Code", http.StatusRequestedRangeNotSatisfiable))
}

func cutUploadStoresNothing(s *scene) {
	run, cut := s.run("build"), errors.New("cut")
	for _, size := range []int{10, 1 << 20, 2 * large} {
		_, err := s.manager.Put(s.ctx, run.Scope, false, func(w io.Writer) error {
			_, err := w.Write(make([]byte, size))
			return errors.Join(err, cut)
		})
		s.Expect(err).To(MatchError(cut))
	}
	// The stop waits for the requests' handlers.
	cluster.StopGateway()
	left := s.files(cluster.GatewayDir())
	s.Expect(cluster.StartGateway()).To(Succeed())
	s.Expect(left).To(BeEmpty())
	s.Expect(s.keys(run.folder())).To(BeEmpty())
}

func downloadResumes(s *scene) {
	// It is more than the sockets hold.
	blob, retried := s.manager.put(s.run("build"), noise(3*large)), false
	s.manager.RetryTimeout = time.Minute
	s.manager.OnRetry = func(error) {
		retried = true
		s.Expect(cluster.StartGateway()).To(Succeed())
	}
	s.Expect(s.manager.Get(s.ctx, blob, func(r io.Reader) error {
		_, err := io.CopyN(io.Discard, r, 1<<20)
		cluster.StopGateway()
		return err
	})).To(Succeed())
	s.Expect(retried).To(BeTrue())
}

func blobsGoWithTheirOwner(s *scene) {
	run, stage, neighbour := s.run("build"), s.stage("build"), s.run("build-2")
	gone, retained, other := s.manager.put(run, "gone"), s.manager.retain(run, "retained"), s.manager.put(neighbour, "other")
	s.manager.put(stage, "gone too")
	s.Expect(retained.Key).To(HavePrefix(fmt.Sprintf("%s/retained/build/%s/manager/", s.namespace, run.object.GetUID())))

	s.delete(run.object)
	s.delete(stage.object)
	namesakes := s.manager.put(s.run("build"), "the namesake's")
	s.Eventually(s.keys).WithArguments(s.namespace + "/").Should(ConsistOf(retained.Key, other.Key, namesakes.Key))
	s.Expect(s.manager.tryGet(gone)).To(refused(http.StatusNotFound, "gone from repository "+s.repository+", as happens when its run is deleted"))
}

func retainedIsDeletedByHand(s *scene) {
	run, person := s.run("build"), s.as(nil)
	first, second, other := s.manager.retain(run, "1"), s.manager.retain(run, "2"), s.manager.retain(s.run("build-2"), "3")
	owned := s.manager.put(run, "4")
	s.Expect(person.curl(http.MethodDelete, s.path(first.Key))).To(answered(http.StatusForbidden, "may not delete workflowruns"))

	s.create(&rbacv1.RoleBinding{
		ObjectMeta: s.meta("edit"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "step"}},
	})
	remove := func(key string) int { return person.curl(http.MethodDelete, s.path(key)).Code }
	s.Eventually(remove).WithArguments(first.Key).Should(Equal(http.StatusNoContent))
	s.Expect(remove(first.Key)).To(Equal(http.StatusNoContent))
	for _, key := range []string{owned.Key, run.folder(), s.namespace + "/", s.namespace + "/retained", s.namespace + "/retained/build"} {
		s.Expect(remove(key)).To(Equal(http.StatusBadRequest), key)
	}
	s.Expect(remove("default/retained/")).To(Equal(http.StatusForbidden))
	s.Expect(s.keys(s.namespace + "/")).To(ConsistOf(second.Key, other.Key, owned.Key))
	s.Expect(remove(s.namespace + "/retained/build/")).To(Equal(http.StatusNoContent))
	s.Expect(s.keys(s.namespace + "/")).To(ConsistOf(other.Key, owned.Key))
}

func cacheHoldsBlobs(s *scene) {
	clock := clocktesting.NewFakeClock(time.Now())
	s.restart(func(_ *rest.Config, options *server.Options) { options.Clock = clock })
	afterARound := func() []string {
		clock.Step(server.SweepInterval)
		return s.keys(s.namespace + "/")
	}
	maker, user := s.run("maker"), s.run("user")
	used, unused := s.manager.put(maker, "used"), s.manager.put(maker, "unused")
	s.manager.put(maker, "not cached")
	entry := protocol.CacheEntry{Outputs: map[string]json.RawMessage{"id": json.RawMessage("9007199254740993")}, Blobs: []protocol.Blob{used}, MaxAge: 9000 * time.Hour}
	s.Expect(s.manager.LookupCacheEntry(s.ctx, user.Scope, "used", time.Hour)).To(BeNil())
	s.Expect(s.manager.PutCacheEntry(s.ctx, maker.Scope, "used", entry)).To(Succeed())
	s.Expect(s.manager.PutCacheEntry(s.ctx, maker.Scope, "unused", protocol.CacheEntry{Blobs: []protocol.Blob{unused}, MaxAge: entry.MaxAge})).To(Succeed())

	s.delete(maker.object)
	s.Eventually(afterARound).Should(ConsistOf(used.Key, unused.Key))
	s.Expect(s.manager.LookupCacheEntry(s.ctx, user.Scope, "used", entry.MaxAge)).To(Equal(&entry))

	clock.Step(entry.MaxAge)
	s.Expect(s.manager.LookupCacheEntry(s.ctx, user.Scope, "used", 2*entry.MaxAge)).To(BeNil())
	s.Eventually(afterARound).Should(ConsistOf(used.Key))
	s.Expect(s.manager.get(used)).To(Equal("used"))

	s.delete(user.object)
	s.Eventually(afterARound).Should(BeEmpty())
}

func keptLogOnlyGrows(s *scene) {
	run, pod := s.run("build"), s.pod(corev1.PodRunning, shell("main", `trap "echo last; exit" TERM; echo first; sleep 3600 & wait`))
	kept := func() string {
		s.Expect(s.manager.ArchiveLogs(s.ctx, run.Scope, pod.Name)).To(Succeed())
		return s.log(run.folder() + "logs/" + pod.Name + "/main.log")
	}
	s.Eventually(kept).Should(Equal("first\n"))
	s.patch(pod, `{"spec": {"activeDeadlineSeconds": 1}}`)
	s.until(pod, corev1.PodFailed)
	s.Expect(kept()).To(Equal("first\nlast\n"))
	s.Expect(kept()).To(Equal("first\nlast\n"))

	s.delete(pod)
	s.Expect(kept()).To(Equal("first\nlast\n"))
	silent := &corev1.Pod{ObjectMeta: s.meta(pod.Name), Spec: pod.Spec}
	silent.Labels, silent.Spec.ActiveDeadlineSeconds, silent.Spec.Containers = pod.Labels, nil, []corev1.Container{shell("main", "true")}
	s.create(silent)
	s.until(silent, corev1.PodSucceeded)
	s.Expect(kept()).To(Equal("first\nlast\n"))
}
