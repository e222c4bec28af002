package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/server"
)

func TestTokenStaysWithinItsNamespace(t *testing.T) {
	s, other := newScene(t), newScene(t)
	mine, theirs := s.run("build"), other.run("build")
	pod, secret := s.as(s.running()), s.manager.put(theirs, "secret")

	s.Expect(pod.get(s.manager.put(mine, "shared"))).To(Equal("shared"))
	s.Expect(pod.tryGet(secret)).To(refused(http.StatusForbidden, "only for its own service accounts"))
	s.Expect(pod.curl(http.MethodGet, s.path(other.namespace+"/"))).To(HaveField("Code", http.StatusForbidden))
	s.Expect(pod.tryPut(theirs)).To(refused(http.StatusForbidden, "only for its own service accounts"))
	s.Expect(other.keys(other.namespace + "/")).To(ConsistOf(secret.Key))
}

func TestPodWritesOnlyNewKeysUnderItsOwnUID(t *testing.T) {
	s := newScene(t)
	run, first, second := s.run("build"), s.running(), s.running()
	kept := s.as(first).put(run, "first")
	s.Expect(kept.Key).To(MatchRegexp("^" + run.folder() + string(first.UID) + "/[0-9a-f]{32}$"))
	s.Expect(s.manager.put(run, "value").Key).To(HavePrefix(run.folder() + "manager/"))

	intruder := s.as(second)
	s.Expect(intruder.put(run, "second").Key).To(HavePrefix(run.folder() + string(second.UID) + "/"))
	for _, method := range []string{http.MethodPost, http.MethodPut} {
		for _, key := range []string{kept.Key, run.folder() + string(first.UID)} {
			s.Expect(intruder.curl(method, s.path(key))).To(HaveField("Code", http.StatusMethodNotAllowed))
		}
	}
	s.Expect(intruder.get(kept)).To(Equal("first"))
}

func TestPodWritesWhileItIsStoppedButNotOnceItHasEnded(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	pod := s.pod(corev1.PodRunning, shell("main", `trap "" TERM; cd `+dir+`; touch trapped; until [ -e gate ]; do sleep 0.02; done`))
	run, step := s.run("build"), s.as(pod)
	s.patch(pod, `{"metadata": {"finalizers": ["example.com/test"]}}`)
	s.Eventually(filepath.Join).WithArguments(dir, "trapped").Should(BeAnExistingFile())
	s.delete(pod)
	blob := step.put(run, "last words")

	s.Expect(os.WriteFile(filepath.Join(dir, "gate"), nil, 0o600)).To(Succeed())
	s.until(pod, corev1.PodSucceeded)
	s.Expect(step.tryPut(run)).To(refused(http.StatusForbidden, "has ended, so its token may no longer write"))
	s.Expect(s.keys(run.folder())).To(ConsistOf(blob.Key))
}

func TestTokenOfADeletedPodDoesNotWriteForItsNamesake(t *testing.T) {
	s := newScene(t)
	run, pod := s.run("build"), s.running()
	step := s.as(pod)
	step.put(run, "so that its review is remembered")
	s.delete(pod, client.GracePeriodSeconds(0))
	denied := HaveField("Code", BeElementOf(http.StatusUnauthorized, http.StatusForbidden))
	s.Expect(step.tryPut(run)).To(denied)
	s.create(&corev1.Pod{ObjectMeta: s.meta(pod.Name), Spec: pod.Spec})
	s.Expect(step.tryPut(run)).To(denied)
}

func TestTokenWithoutAPodOnlyReads(t *testing.T) {
	s := newScene(t)
	run, person := s.run("build"), s.as(nil)
	s.Expect(person.get(s.manager.put(run, "content"))).To(Equal("content"))
	s.Expect(person.tryPut(run)).To(refused(http.StatusForbidden, "bound to none"))
}

func TestOnlyTheManagerUsesTheCacheAndKeepsLogs(t *testing.T) {
	s := newScene(t)
	run, pod := s.run("build"), s.running()
	step, denied := s.as(pod), refused(http.StatusForbidden, "only the manager")
	s.Expect(step.PutCacheEntry(s.ctx, run.Scope, "hash", protocol.CacheEntry{MaxAge: time.Hour})).To(denied)
	_, err := step.LookupCacheEntry(s.ctx, run.Scope, "hash", time.Hour)
	s.Expect(err).To(denied)
	s.Expect(step.ArchiveLogs(s.ctx, run.Scope, pod.Name)).To(denied)
}

func TestTokenNeedsTheGatewaysAudience(t *testing.T) {
	s := newScene(t)
	run, pod := s.run("build"), s.running()
	blob := s.manager.put(run, "content")
	for _, token := range []string{s.token(pod), s.token(pod, "another"), "nonsense", ""} {
		s.Expect(s.holding(token).tryGet(blob)).To(refused(http.StatusUnauthorized, "audience windlass-gateway"))
		s.Expect(s.holding(token).tryPut(run)).To(refused(http.StatusUnauthorized, "audience windlass-gateway"))
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// answering has the gateway's requests to the API server get a bare status, where status returns one.
func answering(status func(*http.Request) int) func(*rest.Config, *server.Options) {
	return func(config *rest.Config, _ *server.Options) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if code := status(request); code != 0 {
					return &http.Response{StatusCode: code, Body: io.NopCloser(strings.NewReader("from a proxy"))}, nil
				}
				return next.RoundTrip(request)
			})
		})
	}
}

func TestFailureOfTheAPIServerIsAnOutage(t *testing.T) {
	s := newScene(t)
	run, step := s.run("build"), s.as(s.running())
	var failing atomic.Value
	failing.Store("/tokenreviews")
	s.restart(answering(func(request *http.Request) int {
		if strings.Contains(request.URL.Path, failing.Load().(string)) {
			return http.StatusInternalServerError
		}
		return 0
	}))
	s.Expect(step.tryPut(run)).To(And(Satisfy(gatewayclient.IsUnavailable), MatchError(ContainSubstring("cannot check the token"))))
	failing.Store("/pods/")
	s.Expect(step.tryPut(run)).To(And(Satisfy(gatewayclient.IsUnavailable), MatchError(ContainSubstring("cannot say whether pod"))))
	failing.Store("/subjectaccessreviews")
	s.Expect(step.curl(http.MethodDelete, s.path(s.namespace+"/retained/"))).To(HaveField("Code", http.StatusServiceUnavailable))
	s.Expect(step.tryPut(run)).To(Succeed())
}

func TestRotatedCertificateIsServedWithoutARestart(t *testing.T) {
	s := newScene(t)
	var secret corev1.Secret
	s.Expect(admin.Get(s.ctx, client.ObjectKey{Namespace: ownNamespace, Name: protocol.CertificateSecret}, &secret)).To(Succeed())
	serve := func(certificate, key []byte) {
		secret.Data = map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
		s.Expect(admin.Update(s.ctx, &secret)).To(Succeed())
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool()}}
		dialer.Config.RootCAs.AppendCertsFromPEM(certificate)
		s.Eventually(func() error {
			connection, err := dialer.DialContext(s.ctx, "tcp", strings.TrimPrefix(cluster.GatewayEndpoint().Address, "https://"))
			if err != nil {
				return err
			}
			return connection.Close()
		}).Should(Succeed())
	}
	defer serve(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	s.Expect(err).NotTo(HaveOccurred())
	serve(certificate, key)
}
