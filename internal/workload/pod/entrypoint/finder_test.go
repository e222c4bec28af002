package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	clock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"
)

// world is a Finder and a registry on loopback, which takes the password "right" and, unless private, none.
type world struct {
	*WithT
	ctx    context.Context
	finder *Finder
	api    client.Client
	clock  *clock.FakeClock
	wakes  workqueue.TypedRateLimitingInterface[reconcile.Request]
	host   string
	down   atomic.Bool
}

func newWorld(t *testing.T, private bool) *world {
	t.Helper()
	w := &world{
		WithT: NewWithT(t), ctx: t.Context(), api: fake.NewClientBuilder().Build(), clock: clock.NewFakeClock(time.Now()),
		wakes: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()),
	}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case w.down.Load():
			http.Error(response, "an internal page", http.StatusNotFound)
		case private && password != "right":
			response.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			response.WriteHeader(http.StatusUnauthorized)
		default:
			images.ServeHTTP(response, request)
		}
	}))
	t.Cleanup(server.Close)
	t.Cleanup(w.wakes.ShutDown)
	w.host, w.finder = server.Listener.Addr().String(), NewFinder(w.api, w.clock)
	w.Expect(w.finder.Start(w.ctx, w.wakes)).To(Succeed())
	return w
}

func (w *world) image(program string) v1.Image {
	image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{program}, Cmd: []string{"--help"}})
	w.Expect(err).NotTo(HaveOccurred())
	return image
}

func (w *world) push(content remote.Taggable) {
	tag, err := name.NewTag(w.host + "/app:1")
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(remote.Push(tag, content, remote.WithAuth(&authn.Basic{Username: "u", Password: "right"}))).To(Succeed())
}

func (w *world) secret(namespace, name, password string) {
	w.Expect(w.api.Create(w.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths": {%q: {"username": "u", "password": %q}}}`, w.host, password)},
	})).To(Succeed())
}

func (w *world) ask(namespace, image, spec string) Result {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
	w.Expect(yaml.UnmarshalStrict([]byte(spec), &pod.Spec)).To(Succeed())
	answer, err := w.finder.FindEntrypoint(w.ctx, pod, &corev1.Container{Image: w.host + "/" + image}, client.ObjectKey{Namespace: namespace, Name: "stage"})
	w.Expect(err).NotTo(HaveOccurred())
	return answer
}

func (w *world) awaitWake(namespace string) {
	woken, _ := w.wakes.Get()
	w.wakes.Done(woken)
	w.Expect(woken.String()).To(Equal(namespace + "/stage"))
}

// lookUp asks for what must not be known yet, and asks again when it is woken.
func (w *world) lookUp(namespace, image, spec string) Result {
	w.Expect(w.ask(namespace, image, spec).Err).To(MatchError(ErrPending))
	w.awaitWake(namespace)
	return w.ask(namespace, image, spec)
}

func runs(program string) OmegaMatcher {
	return Equal(Result{Entrypoint: []string{program}, Cmd: []string{"--help"}})
}

func fails(words string) OmegaMatcher { return HaveField("Err", MatchError(ContainSubstring(words))) }

func TestATagIsKeptForLessLongThanADigest(t *testing.T) {
	w := newWorld(t, false)
	w.push(w.image("old"))
	digest, _ := w.image("old").Digest()
	w.Expect(w.lookUp("a", "app:1", "")).To(runs("old"))
	w.Expect(w.lookUp("a", "app@"+digest.String(), "")).To(runs("old"))

	w.push(w.image("new"))
	w.Expect(w.ask("b", "app:1", "")).To(runs("old"))
	w.clock.Step(keepTag)
	w.Expect(w.lookUp("a", "app:1", "")).To(runs("new"))
	w.Expect(w.ask("a", "app@"+digest.String(), "")).To(runs("old"))
}

func TestEachObjectGetsTheDigestThatATagHasWhenItAsks(t *testing.T) {
	w := newWorld(t, true)
	w.secret("a", "pull", "right")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a"}}
	pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pull"}}
	for _, program := range []string{"old", "new"} {
		w.push(w.image(program))
		digest, _ := w.image(program).Digest()
		waiter := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "stage", UID: types.UID(program)}}
		w.Expect(w.finder.FindDigest(w.ctx, pod, w.host+"/app:1", waiter)).To(HaveField("Err", MatchError(ErrPending)))
		w.awaitWake("a")
		w.Expect(w.finder.FindDigest(w.ctx, pod, w.host+"/app:1", waiter)).To(Equal(Result{Digest: digest.String()}))
	}
}

func TestAnAnswerGoesOnlyToThoseWithItsCredentials(t *testing.T) {
	const named = "imagePullSecrets: [{name: stale}, {name: pull}]"
	w := newWorld(t, true)
	w.push(w.image("private"))
	w.secret("a", "stale", "wrong")
	w.secret("a", "pull", "right")
	w.Expect(w.lookUp("a", "app:1", named)).To(runs("private"))

	w.Expect(w.api.Create(w.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "b", Name: "default"}})).To(Succeed())
	w.Expect(w.lookUp("b", "app:1", named)).To(fails("401 Unauthorized (pull secret stale does not exist)"))
	w.secret("b", "pull", "guess")
	w.Expect(w.lookUp("b", "app:1", named)).To(fails("401 Unauthorized"))

	w.secret("c", "pull", "right")
	w.Expect(w.api.Create(w.ctx, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: "c", Name: "builder"}, ImagePullSecrets: []corev1.LocalObjectReference{{Name: "pull"}},
	})).To(Succeed())
	w.Expect(w.lookUp("c", "app:1", "serviceAccountName: builder")).To(runs("private"))
}

type forbidding struct{ client.Reader }

func (forbidding) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewForbidden(corev1.Resource("any"), key.Name, errors.New("no role"))
}

func TestAPublicImageNeedsNoPermissions(t *testing.T) {
	w := newWorld(t, false)
	w.finder.reader = forbidding{}
	w.push(w.image("public"))
	w.Expect(w.lookUp("a", "app:1", "imagePullSecrets: [{name: pull}]")).To(runs("public"))
	w.Expect(w.lookUp("a", "other:1", "")).To(fails("may not be read by the manager"))
}

func TestAFailureStaysTheReasonWhileItIsTriedAgain(t *testing.T) {
	w := newWorld(t, false)
	w.push(w.image("app"))
	w.down.Store(true)
	w.Expect(w.lookUp("a", "app:1", "")).To(And(fails("404 Not Found"), Not(fails("internal page"))))
	w.down.Store(false)
	w.clock.Step(keepFailure)
	w.Expect(w.ask("a", "app:1", "")).To(fails("404 Not Found"))
	w.awaitWake("a")
	w.Expect(w.ask("a", "app:1", "")).To(runs("app"))

	w.Expect(w.ask("a", "Two Words", "").Err).To(MatchError(ErrPermanent))
	w.push(w.image(strings.Repeat("x", maxResponse)))
	w.clock.Step(keepTag)
	w.Expect(w.lookUp("a", "app:1", "")).To(fails("too large"))
}

func TestThePodsPlatformIsChosen(t *testing.T) {
	w := newWorld(t, false)
	var index v1.ImageIndex = empty.Index
	for _, platform := range []v1.Platform{{OS: "windows", Architecture: runtime.GOARCH}, {OS: "linux", Architecture: "mips"}, {OS: "linux", Architecture: runtime.GOARCH}} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: w.image(platform.String()), Descriptor: v1.Descriptor{Platform: &platform}})
	}
	w.push(index)
	w.Expect(w.lookUp("a", "app:1", "")).To(runs("linux/" + runtime.GOARCH))
	w.Expect(w.lookUp("a", "app:1", "nodeSelector: {kubernetes.io/arch: mips}")).To(runs("linux/mips"))
	w.Expect(w.lookUp("a", "app:1", "nodeSelector: {kubernetes.io/arch: vax}")).To(fails("no image for Linux vax"))
	w.Expect(w.lookUp("a", "app:1", `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [vax, mips]}]}]}}}`)).To(runs("linux/mips"))
}

func TestWhichKeysOfAPullSecretCoverARepository(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://index.docker.io/v1/ busybox": true, "docker.io team/app": true, "docker.io r.example/app": false,
		"*.example r.example/app": true, "*.example a.r.example/app": false, "r.example r.example.test/app": false,
		"r.example/team r.example/team/app": true, "r.example/team r.example/other/app": false,
		"r.example:5000 r.example:5000/app": true, "r.example r.example:5000/app": false,
	} {
		pattern, text, _ := strings.Cut(pair, " ")
		if repository, err := name.NewRepository(text); err != nil || covers(pattern, repository) != want {
			t.Errorf("%s: want %t (%v)", pair, want, err)
		}
	}
}
