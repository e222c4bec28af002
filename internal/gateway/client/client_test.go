package client_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

var (
	scope   = protocol.Scope{Repository: "default", Namespace: "team", Owner: "runs/build/1"}
	content = bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	sum     = sha256.Sum256(content)
	blob    = protocol.Blob{
		Repository: "default",
		Key:        "team/key",
		Size:       int64(len(content)),
		SHA256:     hex.EncodeToString(sum[:]),
	}
)

// fakeGateway is a server that answers each request with the next of its handlers, and then with the last.
type fakeGateway struct {
	*httptest.Server
	requests atomic.Int64
}

func serve(t *testing.T, handlers ...http.HandlerFunc) *fakeGateway {
	t.Helper()
	s := &fakeGateway{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(s.requests.Add(1)), len(handlers))-1](w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *fakeGateway) caBundle() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func (s *fakeGateway) client(retryTimeout time.Duration) *gatewayclient.Client {
	client := gatewayclient.New(s.URL, s.caBundle(), func() (string, error) { return "token", nil })
	client.RetryTimeout = retryTimeout
	return client
}

func respondWithError(code int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, message, code) }
}

func acceptUpload(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, `{"key": "team/key", "size": %d}`, size)
}

func serveContent(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func disconnectAfter(size int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content[:size])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func TestUploadIsWrittenAnewAfterEachOutage(t *testing.T) {
	g := NewWithT(t)
	server := serve(t,
		respondWithError(http.StatusServiceUnavailable, "not now"),
		func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, 1000)
			panic(http.ErrAbortHandler)
		},
		func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, `{"key": "team/short", "size": 7}`)
		},
		acceptUpload)
	client := server.client(time.Minute)
	notices := []string{}
	client.OnRetry = func(err error) { notices = append(notices, err.Error()) }
	g.Expect(client.PutBytes(t.Context(), scope, content)).To(Equal(blob))
	g.Expect(notices).To(ConsistOf("the gateway is not available: not now"))
}

func TestOnlyTemporaryStatusesCountAsUnavailable(t *testing.T) {
	statuses := map[int]bool{
		400: false, 401: false, 403: false, 404: false, 424: false, 507: false,
		429: true, 500: true, 503: true,
	}
	for code, isTemporary := range statuses {
		g := NewWithT(t)
		server := serve(t, respondWithError(code, "the reason"), acceptUpload)
		_, err := server.client(0).PutBytes(t.Context(), scope, content)
		g.Expect(err).To(MatchError(HaveSuffix("the reason")))
		g.Expect(gatewayclient.IsUnavailable(err)).To(Equal(isTemporary), "%d", code)
		g.Expect(gatewayclient.IsNotFound(err)).To(Equal(code == http.StatusNotFound))
		g.Expect(server.requests.Load()).To(BeEquivalentTo(1))
	}
}

func TestResponseErrorTakesPrecedenceOverTheWritersError(t *testing.T) {
	client := serve(t, respondWithError(http.StatusForbidden, "not yours")).client(time.Minute)
	_, err := client.Put(t.Context(), scope, false, func(w io.Writer) error {
		_, err := w.Write(content)
		return errors.New("packing: " + err.Error())
	})
	NewWithT(t).Expect(err).To(Equal(&gatewayclient.ResponseError{Code: http.StatusForbidden, Message: "not yours"}))
}

func TestWritersOwnErrorCutsTheRequestAndIsNotTriedAgain(t *testing.T) {
	g := NewWithT(t)
	ends := make(chan error, 1)
	unreadable := errors.New("a file cannot be read")
	server := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		ends <- err
	})
	_, err := server.client(time.Minute).Put(t.Context(), scope, false, func(w io.Writer) error {
		_, _ = w.Write(content)
		return unreadable
	})
	g.Expect(err).To(BeIdenticalTo(unreadable))
	g.Expect(<-ends).To(HaveOccurred())
	g.Expect(server.requests.Load()).To(BeEquivalentTo(1))
}

func TestRetryTimeoutAndTheContextEndTheRetries(t *testing.T) {
	g := NewWithT(t)
	server := serve(t, respondWithError(http.StatusServiceUnavailable, "not now"))
	_, err := server.client(250*time.Millisecond).GetBytes(t.Context(), blob)
	g.Expect(err).To(Satisfy(gatewayclient.IsUnavailable))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := server.client(time.Hour)
	client.OnRetry = func(error) { cancel() }
	_, err = client.GetBytes(ctx, blob)
	g.Expect(err).To(MatchError(HaveSuffix("not now")))
}

func TestDownloadResumesWhereItBroke(t *testing.T) {
	g := NewWithT(t)
	ranges := make(chan string, 1)
	unavailable := respondWithError(http.StatusServiceUnavailable, "not now")
	server := serve(t, disconnectAfter(1000), unavailable, func(w http.ResponseWriter, r *http.Request) {
		ranges <- r.Header.Get("Range")
		serveContent(content)(w, r)
	})
	g.Expect(server.client(time.Minute).GetBytes(t.Context(), blob)).To(Equal(content))
	g.Expect(<-ranges).To(Equal("bytes=1000-"))
}

func TestDamageIsFoundEvenInWhatIsLeftUnread(t *testing.T) {
	flipped := bytes.Clone(content)
	flipped[len(flipped)-1]++
	for want, handlers := range map[string][]http.HandlerFunc{
		"its checksum is wrong":          {serveContent(flipped)},
		"it has 1000 bytes, and not":     {serveContent(content[:1000])},
		"it has 1048577 bytes, and not":  {serveContent(append(bytes.Clone(content), 0))},
		"damaged: it has 2000 bytes, an": {disconnectAfter(1000), serveContent(content[:2000])},
	} {
		err := serve(t, handlers...).client(time.Minute).Get(t.Context(), blob, func(io.Reader) error { return nil })
		NewWithT(t).Expect(err).To(And(MatchError(ContainSubstring(want)), Not(Satisfy(gatewayclient.IsUnavailable))))
	}
}

func TestDownloadErrorTakesPrecedenceOverTheReadersError(t *testing.T) {
	g := NewWithT(t)
	unpacking := errors.New("not an archive")
	read := func(r io.Reader) error {
		_, _ = r.Read(make([]byte, 1))
		return unpacking
	}
	g.Expect(serve(t, respondWithError(http.StatusNotFound, "gone")).client(0).Get(t.Context(), blob, read)).
		To(Satisfy(gatewayclient.IsNotFound))
	g.Expect(serve(t, serveContent(content)).client(0).Get(t.Context(), blob, read)).To(BeIdenticalTo(unpacking))
}

func TestServerOfAnotherAuthorityNeverSeesTheToken(t *testing.T) {
	g := NewWithT(t)
	server := serve(t, acceptUpload)
	token := func() (string, error) { return "token", nil }
	_, err := gatewayclient.New(server.URL, nil, token).PutBytes(t.Context(), scope, content)
	g.Expect(err).To(MatchError(ContainSubstring("unknown authority")))
	g.Expect(server.requests.Load()).To(BeZero())
}

func TestPodReadsItsTokenForEachRequest(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	seen := make(chan string, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("Authorization") + " " + r.URL.String()
		acceptUpload(w, r)
	})
	_, err := gatewayclient.NewForPod(dir)
	g.Expect(err).To(MatchError(os.ErrNotExist))
	g.Expect(os.WriteFile(filepath.Join(dir, gatewayclient.AddressFile), []byte(server.URL), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, gatewayclient.CAFile), server.caBundle(), 0o600)).To(Succeed())
	client, err := gatewayclient.NewForPod(dir)
	g.Expect(err).NotTo(HaveOccurred())
	for _, token := range []string{"first", "rotated"} {
		g.Expect(os.WriteFile(filepath.Join(dir, gatewayclient.TokenFile), []byte(token), 0o600)).To(Succeed())
		g.Expect(client.Put(t.Context(), scope, true, func(io.Writer) error { return nil })).
			To(HaveField("Size", BeZero()))
		g.Expect(<-seen).To(Equal("Bearer " + token + " /v1/blobs/default/team/runs/build/1?retain=true"))
	}
}

func TestCacheLookupTellsAMissFromAnEntryWithNoOutputs(t *testing.T) {
	g := NewWithT(t)
	client := serve(t,
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) },
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"maxAge": 1}`) },
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"outputs": {"id": 9007199254740993}}`) },
	).client(0)
	g.Expect(client.LookupCacheEntry(t.Context(), scope, "hash", time.Hour)).To(BeNil())
	g.Expect(client.LookupCacheEntry(t.Context(), scope, "hash", time.Hour)).To(Equal(&protocol.CacheEntry{MaxAge: 1}))
	g.Expect(client.LookupCacheEntry(t.Context(), scope, "hash", time.Hour)).
		To(HaveField("Outputs", HaveKeyWithValue("id", json.RawMessage("9007199254740993"))))
}
