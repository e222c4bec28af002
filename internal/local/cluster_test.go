package local_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

var cluster *local.Cluster

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	flag.Parse()
	if testing.Short() {
		return // Every test here needs a local cluster.
	}
	SetDefaultEventuallyTimeout(time.Minute)
	var err error
	cluster, err = local.Start(context.Background(), local.Options{Notices: os.Stderr})
	if err == nil {
		m.Run()
		err = cluster.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// testUser is someone who talks to a cluster.
type testUser struct {
	*WithT
	client.Client
	ctx context.Context
}

func newTestUser(t *testing.T, config *rest.Config) testUser {
	t.Helper()
	api, err := client.New(config, client.Options{Scheme: manager.Scheme()})
	if err != nil {
		t.Fatal(err)
	}
	return testUser{WithT: NewWithT(t), Client: api, ctx: t.Context()}
}

func (u testUser) submit(spec string) (*v1alpha1.Stage, error) {
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "stage-"}}
	u.Expect(yaml.UnmarshalStrict([]byte(spec), &stage.Spec)).To(Succeed())
	return stage, u.Create(u.ctx, stage)
}

func (u testUser) start(spec string) *v1alpha1.Stage {
	stage, err := u.submit(spec)
	u.Expect(err).NotTo(HaveOccurred())
	return stage
}

func (u testUser) waitForPhase(stage *v1alpha1.Stage, phase OmegaMatcher) v1alpha1.StageStatus {
	u.Eventually(func() (v1alpha1.StageStatus, error) {
		err := u.Get(u.ctx, client.ObjectKeyFromObject(stage), stage)
		return stage.Status, err
	}).Should(HaveField("Phase", phase))
	return stage.Status
}

func (u testUser) waitForEnd(stage *v1alpha1.Stage) v1alpha1.StageStatus {
	return u.waitForPhase(stage, Satisfy(v1alpha1.Phase.Ended))
}

func (u testUser) outputs(stage *v1alpha1.Stage) map[string]string {
	status := u.waitForEnd(stage)
	u.Expect(status.Phase).To(Equal(v1alpha1.PhaseSucceeded), status.Message)
	texts := map[string]string{}
	for name, value := range status.Outputs {
		texts[name] = string(value.Raw)
	}
	return texts
}

func TestWindlassPathsAreMappedAndUsersTextIsNot(t *testing.T) {
	u := newTestUser(t, cluster.Config)
	stage := u.start(`
container:
  image: ignored
  script: |
    #!/bin/sh -e
    printf %s "$TEXT" >"$OUTPUTS/env"
    printf %s "$*" >"$FILE"
    echo /.windlass/result
  args: [/.windlass/script/main, /.windlass/work, /.windlass/result]
  env:
    - {name: TEXT, value: /.windlass/work/outputs}
    - {name: FILE, value: $(OUTPUTS)/args}
outputs: [{name: env}, {name: args}, {name: script, stdout: true}]`)
	u.Expect(u.outputs(stage)).To(Equal(map[string]string{
		"env":    `"/.windlass/work/outputs"`,
		"args":   `"/.windlass/script/main /.windlass/work /.windlass/result"`,
		"script": `"/.windlass/result"`,
	}))

	stage = u.start(`
container: {image: ignored, command: [echo, /.windlass/work, /.windlass/work/outputs]}
outputs: [{name: command, stdout: true}]`)
	u.Expect(u.outputs(stage)).To(HaveKeyWithValue("command", `"/.windlass/work /.windlass/work/outputs"`))
}

func TestRefusalReachesTheStage(t *testing.T) {
	u := newTestUser(t, cluster.Config)
	status := u.waitForEnd(u.start(`container: {image: hello-world}`))
	u.Expect(status.Reason).To(Equal(v1alpha1.ReasonStartError))
	u.Expect(status.Message).To(ContainSubstring("real node for: the entrypoint of image hello-world"))
}

func TestAgentMakesCalls(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "pong")
	}))
	defer server.Close()
	u := newTestUser(t, cluster.Config)
	const spec = `{http: {url: %q}, outputs: [{name: body, value: "${{ response.body }}"}]}`
	stage := u.start(fmt.Sprintf(spec, server.URL))
	u.Expect(u.outputs(stage)).To(HaveKeyWithValue("body", `"pong"`))
}

func TestWebhooksAndRBACApply(t *testing.T) {
	config, err := clientcmd.RESTConfigFromKubeConfig(cluster.KubeConfig)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	u := newTestUser(t, config)
	_, err = u.submit(`timeout: 1m`)
	u.Expect(err).To(MatchError(ContainSubstring("admission webhook")))

	config, err = cluster.AddUser("stranger", "guests")
	u.Expect(err).NotTo(HaveOccurred())
	_, err = newTestUser(t, config).submit(`container: {image: ignored, script: "true"}`)
	u.Expect(err).To(Satisfy(apierrors.IsForbidden))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestManagerRestartsUnderItsOwnAccountWhilePodsGoOn(t *testing.T) {
	u := newTestUser(t, cluster.Config)
	gate := filepath.Join(t.TempDir(), "gate")
	const spec = `container: {image: ignored, script: 'until [ -e "$1" ]; do sleep 0.02; done', args: [%q]}`
	stage := u.start(fmt.Sprintf(spec, gate))
	podName := u.waitForPhase(stage, Equal(v1alpha1.PhaseRunning)).Launch.Name
	pod := client.ObjectKey{Namespace: stage.Namespace, Name: podName}
	u.Expect(cluster.StartManager()).To(MatchError("the manager is already running"))

	cluster.StopManager()
	u.Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
	u.Eventually(func() (corev1.PodPhase, error) {
		var current corev1.Pod
		err := u.Get(u.ctx, pod, &current)
		return current.Status.Phase, err
	}).Should(Equal(corev1.PodSucceeded))

	var (
		account  *rest.Config
		requests atomic.Int64
	)
	u.Expect(cluster.StartManager(func(config *rest.Config, _ *manager.Options) {
		account = rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				requests.Add(1)
				return next.RoundTrip(request)
			})
		})
	})).To(Succeed())
	u.Expect(u.waitForEnd(stage).Phase).To(Equal(v1alpha1.PhaseSucceeded))
	u.Expect(requests.Load()).To(BeNumerically(">", 0))

	manager, review := newTestUser(t, account), &authenticationv1.SelfSubjectReview{}
	u.Expect(manager.Create(u.ctx, review)).To(Succeed())
	u.Expect(review.Status.UserInfo.Username).To(Equal(local.ManagerUser))
	u.Expect(manager.List(u.ctx, &corev1.SecretList{})).To(Satisfy(apierrors.IsForbidden))
}

func TestStopLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	own, err := local.Start(t.Context(), local.Options{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer func() { _ = own.Stop() }()
	u := newTestUser(t, own.Config)
	stage := u.start(`container: {image: ignored, script: "mkdir -p a/b; chmod 0 a; sleep 3600"}`)
	u.waitForPhase(stage, Equal(v1alpha1.PhaseRunning))

	u.Expect(own.Stop()).To(Succeed())
	u.Expect(os.ReadDir(temp)).To(BeEmpty())
	u.Eventually(func() error { return u.List(u.ctx, &corev1.PodList{}) }).ShouldNot(Succeed())
}

func TestInterruptedStartLeavesNothing(t *testing.T) {
	g, temp := NewWithT(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := local.Start(ctx, local.Options{})
		ended <- err
	}()
	g.Eventually(func() ([]string, error) { return filepath.Glob(filepath.Join(temp, "*", "etcd")) }).
		ShouldNot(BeEmpty())
	cancel()
	g.Eventually(ended).Should(Receive(MatchError(context.Canceled)))
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}
