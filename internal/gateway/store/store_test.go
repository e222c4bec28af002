package store

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	. "github.com/onsi/gomega"
	"gocloud.dev/blob/memblob"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/googleapi"

	"windlass.dev/windlass/internal/gateway/protocol"
)

type readFunc func([]byte) (int, error)

func (r readFunc) Read(data []byte) (int, error) { return r(data) }

// largeBody returns a body that is too large to count as a small upload, and then continues with rest.
func largeBody(rest io.Reader) io.Reader {
	return io.MultiReader(strings.NewReader(strings.Repeat("x", 2*smallSize)), rest)
}

func TestLargeUploadsAreLimitedAndDoNotBlockOtherUploads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		bucket := NewBucket("test", memblob.OpenBucket(nil), "")
		gate := make(chan struct{})
		var (
			inProgress atomic.Int64
			uploads    errgroup.Group
		)
		for i := range 3 * maxPodUploads {
			uploads.Go(func() error {
				_, err := bucket.Put(t.Context(), strconv.Itoa(i), largeBody(readFunc(func([]byte) (int, error) {
					inProgress.Add(1)
					<-gate
					return 0, io.EOF
				})), PodUploader)
				return err
			})
		}
		synctest.Wait()
		g.Expect(inProgress.Load()).To(BeEquivalentTo(maxPodUploads))
		g.Expect(bucket.Put(t.Context(), "small", strings.NewReader("small"), PodUploader)).To(BeEquivalentTo(5))
		g.Expect(bucket.Put(t.Context(), "value", largeBody(http.NoBody), ManagerUploader)).
			To(BeEquivalentTo(2 * smallSize))
		close(gate)
		g.Expect(uploads.Wait()).To(Succeed())
	})
}

func TestFailedBodyLeavesWhatWasThere(t *testing.T) {
	g := NewWithT(t)
	volume, err := OpenVolume(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	for _, to := range []Store{volume, NewBucket("test", memblob.OpenBucket(nil), "")} {
		g.Expect(to.Put(t.Context(), "a/key", strings.NewReader("kept"), PodUploader)).To(BeEquivalentTo(4))
		// An interrupted request gives this error, which some libraries mistake for the normal end of the body.
		_, err := to.Put(t.Context(), "a/key", largeBody(iotest.ErrReader(io.ErrUnexpectedEOF)), PodUploader)
		g.Expect(err).To(MatchError(io.ErrUnexpectedEOF))
		g.Expect(to.Size(t.Context(), "a/key")).To(BeEquivalentTo(4))
	}
}

func TestUploadInProgressIsNeitherListedNorRemoved(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	volume, err := OpenVolume(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(volume.Put(t.Context(), "a/b/key", largeBody(readFunc(func([]byte) (int, error) {
		failIfFound := func(found protocol.ObjectInfo) error { return errors.New(found.Key) }
		g.Expect(volume.Walk(t.Context(), "", failIfFound)).To(Succeed())
		g.Expect(volume.RemoveTempFiles(t.Context())).To(Succeed())
		return 0, io.EOF
	})), PodUploader)).To(BeEquivalentTo(2 * smallSize))
	g.Expect(volume.Delete(t.Context(), "a/b/key")).To(Succeed())
	g.Expect(os.ReadDir(dir)).To(BeEmpty())
}

func TestWalkGoesPastTheFirstPage(t *testing.T) {
	g := NewWithT(t)
	bucket := NewBucket("test", memblob.OpenBucket(nil), "prefix/")
	for i := range listPageSize + 1 {
		g.Expect(bucket.Put(t.Context(), fmt.Sprintf("a/%d", i), http.NoBody, PodUploader)).To(BeZero())
	}
	seen := map[string]bool{}
	g.Expect(bucket.Walk(t.Context(), "a/", func(found protocol.ObjectInfo) error {
		seen[found.Key] = true
		return bucket.Delete(t.Context(), found.Key)
	})).To(Succeed())
	g.Expect(seen).To(And(HaveLen(listPageSize+1), HaveKey("a/0")))
}

func TestBodyPastItsLimitFails(t *testing.T) {
	g := NewWithT(t)
	excess := errors.New("too large")
	g.Expect(io.ReadAll(&limitedReader{strings.NewReader("four"), 4, excess})).To(BeEquivalentTo("four"))
	_, err := io.ReadAll(&limitedReader{strings.NewReader("four"), 3, excess})
	g.Expect(err).To(MatchError(excess))
}

func TestProviderErrorsAreTranslatedAndNotQuoted(t *testing.T) {
	googleError := func(code int) error { return &googleapi.Error{Code: code, Message: "signature"} }
	azureError := func(status int, code string) error {
		return &azcore.ResponseError{StatusCode: status, ErrorCode: code}
	}
	for providerErr, want := range map[error]int{
		googleError(http.StatusForbidden):                     protocol.StatusMisconfigured,
		googleError(http.StatusBadGateway):                    http.StatusServiceUnavailable,
		azureError(http.StatusNotFound, "ContainerNotFound"):  protocol.StatusMisconfigured,
		azureError(http.StatusTooManyRequests, "ServerBusy"):  http.StatusServiceUnavailable,
		azureError(http.StatusInsufficientStorage, "NoSpace"): http.StatusInsufficientStorage,
	} {
		g := NewWithT(t)
		err := (&Bucket{name: "test"}).translateError(providerErr)
		g.Expect(protocol.StatusOf(err)).To(Equal(want))
		g.Expect(err.Error()).To(And(ContainSubstring("repository test"), Not(ContainSubstring("signature"))))
	}
}
