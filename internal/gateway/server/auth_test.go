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
	f := newFixture(t)
	other := newFixture(t)
	mine := f.createRun("build")
	theirs := other.createRun("build")
	pod := f.asPod(f.startSleepingPod())
	secret := f.manager.put(theirs, "secret")

	f.Expect(pod.get(f.manager.put(mine, "shared"))).To(Equal("shared"))
	f.Expect(pod.tryGet(secret)).To(beRejectedWith(http.StatusForbidden, "only for its own service accounts"))
	f.Expect(pod.curl(http.MethodGet, f.path(other.namespace+"/"))).To(HaveField("Code", http.StatusForbidden))
	f.Expect(pod.tryPut(theirs)).To(beRejectedWith(http.StatusForbidden, "only for its own service accounts"))
	f.Expect(other.listKeys(other.namespace + "/")).To(ConsistOf(secret.Key))
}

func TestPodWritesOnlyNewKeysUnderItsOwnUID(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	first := f.startSleepingPod()
	second := f.startSleepingPod()
	kept := f.asPod(first).put(run, "first")
	f.Expect(kept.Key).To(MatchRegexp("^" + run.folder() + string(first.UID) + "/[0-9a-f]{32}$"))
	f.Expect(f.manager.put(run, "value").Key).To(HavePrefix(run.folder() + "manager/"))

	intruder := f.asPod(second)
	f.Expect(intruder.put(run, "second").Key).To(HavePrefix(run.folder() + string(second.UID) + "/"))
	for _, method := range []string{http.MethodPost, http.MethodPut} {
		for _, key := range []string{kept.Key, run.folder() + string(first.UID)} {
			f.Expect(intruder.curl(method, f.path(key))).To(HaveField("Code", http.StatusMethodNotAllowed))
		}
	}
	f.Expect(intruder.get(kept)).To(Equal("first"))
}

func TestPodWritesWhileItIsStoppedButNotOnceItHasEnded(t *testing.T) {
	f := newFixture(t)
	dir := t.TempDir()
	script := `trap "" TERM; cd ` + dir + `; touch trapped; until [ -e gate ]; do sleep 0.02; done`
	pod := f.startPod(corev1.PodRunning, shell("main", script))
	run := f.createRun("build")
	step := f.asPod(pod)
	f.patch(pod, `{"metadata": {"finalizers": ["example.com/test"]}}`)
	f.Eventually(filepath.Join).WithArguments(dir, "trapped").Should(BeAnExistingFile())
	f.delete(pod)
	blob := step.put(run, "last words")

	f.Expect(os.WriteFile(filepath.Join(dir, "gate"), nil, 0o600)).To(Succeed())
	f.waitForPhase(pod, corev1.PodSucceeded)
	f.Expect(step.tryPut(run)).To(beRejectedWith(http.StatusForbidden, "has ended, so its token may no longer write"))
	f.Expect(f.listKeys(run.folder())).To(ConsistOf(blob.Key))
}

func TestTokenOfADeletedPodDoesNotWriteForItsNamesake(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	pod := f.startSleepingPod()
	step := f.asPod(pod)
	step.put(run, "so that its review is remembered")
	f.delete(pod, client.GracePeriodSeconds(0))
	denied := HaveField("Code", BeElementOf(http.StatusUnauthorized, http.StatusForbidden))
	f.Expect(step.tryPut(run)).To(denied)
	f.create(&corev1.Pod{ObjectMeta: f.meta(pod.Name), Spec: pod.Spec})
	f.Expect(step.tryPut(run)).To(denied)
}

func TestTokenWithoutAPodOnlyReads(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	person := f.asPod(nil)
	f.Expect(person.get(f.manager.put(run, "content"))).To(Equal("content"))
	f.Expect(person.tryPut(run)).To(beRejectedWith(http.StatusForbidden, "bound to none"))
}

func TestOnlyTheManagerUsesTheCacheAndKeepsLogs(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	pod := f.startSleepingPod()
	step := f.asPod(pod)
	denied := beRejectedWith(http.StatusForbidden, "only the manager")
	f.Expect(step.PutCacheEntry(f.ctx, run.Scope, "hash", protocol.CacheEntry{MaxAge: time.Hour})).To(denied)
	_, err := step.LookupCacheEntry(f.ctx, run.Scope, "hash", time.Hour)
	f.Expect(err).To(denied)
	f.Expect(step.ArchiveLogs(f.ctx, run.Scope, pod.Name)).To(denied)
}

func TestTokenNeedsTheGatewaysAudience(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	pod := f.startSleepingPod()
	blob := f.manager.put(run, "content")
	for _, token := range []string{f.token(pod), f.token(pod, "another"), "nonsense", ""} {
		f.Expect(f.withToken(token).tryGet(blob)).
			To(beRejectedWith(http.StatusUnauthorized, "audience windlass-gateway"))
		f.Expect(f.withToken(token).tryPut(run)).
			To(beRejectedWith(http.StatusUnauthorized, "audience windlass-gateway"))
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// interceptAPIRequests intercepts the gateway's requests to the API server. If status returns a code for a request,
// the request gets a response with that code and no body.
func interceptAPIRequests(status func(*http.Request) int) func(*rest.Config, *server.Options) {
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

func TestFailureOfTheAPIServerIsTemporary(t *testing.T) {
	f := newFixture(t)
	run := f.createRun("build")
	step := f.asPod(f.startSleepingPod())
	var failing atomic.Value
	failing.Store("/tokenreviews")
	f.restart(interceptAPIRequests(func(request *http.Request) int {
		if strings.Contains(request.URL.Path, failing.Load().(string)) {
			return http.StatusInternalServerError
		}
		return 0
	}))
	f.Expect(step.tryPut(run)).
		To(And(Satisfy(gatewayclient.IsUnavailable), MatchError(ContainSubstring("cannot check the token"))))
	failing.Store("/pods/")
	f.Expect(step.tryPut(run)).
		To(And(Satisfy(gatewayclient.IsUnavailable), MatchError(ContainSubstring("cannot say whether pod"))))
	failing.Store("/subjectaccessreviews")
	f.Expect(step.curl(http.MethodDelete, f.path(f.namespace+"/retained/"))).
		To(HaveField("Code", http.StatusServiceUnavailable))
	f.Expect(step.tryPut(run)).To(Succeed())
}

func TestRotatedCertificateIsServedWithoutARestart(t *testing.T) {
	f := newFixture(t)
	var secret corev1.Secret
	secretKey := client.ObjectKey{Namespace: ownNamespace, Name: protocol.CertificateSecret}
	f.Expect(adminClient.Get(f.ctx, secretKey, &secret)).To(Succeed())
	serve := func(certificate, key []byte) {
		secret.Data = map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: key}
		f.Expect(adminClient.Update(f.ctx, &secret)).To(Succeed())
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: x509.NewCertPool()}}
		dialer.Config.RootCAs.AppendCertsFromPEM(certificate)
		f.Eventually(func() error {
			address := strings.TrimPrefix(cluster.GatewayEndpoint().Address, "https://")
			connection, err := dialer.DialContext(f.ctx, "tcp", address)
			if err != nil {
				return err
			}
			return connection.Close()
		}).Should(Succeed())
	}
	defer serve(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	f.Expect(err).NotTo(HaveOccurred())
	serve(certificate, key)
}
