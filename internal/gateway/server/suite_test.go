package server_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/server"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

const ownNamespace = "windlass-system"

// The tests share one cluster and its gateway, which some restart, so none runs in parallel.
var (
	cluster *local.Cluster
	admin   client.Client
	// exempt makes runs and Stages, as the one user who needs no webhook for it.
	exempt client.Client
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) (err error) {
	if cluster, err = local.Start(context.Background(), local.Options{NoManager: true, Notices: os.Stderr}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	mgr, err := cluster.AddUser(local.ManagerUser)
	if err != nil {
		return err
	}
	if exempt, err = client.New(mgr, client.Options{Scheme: manager.Scheme()}); err != nil {
		return err
	}
	if admin, err = client.New(cluster.Config, client.Options{Scheme: manager.Scheme()}); err == nil {
		m.Run()
	}
	return err
}

// scene is one test's namespace, and the repository that it uses.
type scene struct {
	*WithT
	t                     testing.TB
	ctx                   context.Context
	namespace, repository string
	namespaceUID          string
	manager               caller
}

func newScene(t testing.TB) *scene {
	t.Helper()
	s := &scene{WithT: NewWithT(t), t: t, ctx: t.Context(), repository: protocol.DefaultRepository}
	s.SetDefaultEventuallyTimeout(time.Minute)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	s.create(namespace)
	s.namespace, s.namespaceUID = namespace.Name, string(namespace.UID)
	s.create(&corev1.ServiceAccount{ObjectMeta: s.meta("step")})
	token, err := cluster.GatewayEndpoint().Token()
	s.Expect(err).NotTo(HaveOccurred())
	s.manager = s.holding(token)
	return s
}

func (s *scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *scene) create(object client.Object) {
	s.t.Helper()
	s.Expect(admin.Create(s.ctx, object)).To(Succeed())
}

// restart gives the rest of the test a gateway that is made differently.
func (s *scene) restart(adjust func(*rest.Config, *server.Options)) {
	cluster.StopGateway()
	s.Expect(cluster.StartGateway(adjust)).To(Succeed())
	s.t.Cleanup(func() {
		cluster.StopGateway()
		s.Expect(cluster.StartGateway()).To(Succeed())
	})
}

// owner is a run or a Stage, and its place in the scene's repository.
type owner struct {
	protocol.Scope
	object client.Object
}

func (o owner) folder() string { return o.Namespace + "/" + o.Owner + "/" }

func (s *scene) own(kind string, object client.Object) owner {
	s.Expect(exempt.Create(s.ctx, object)).To(Succeed())
	return owner{protocol.Scope{Repository: s.repository, Namespace: s.namespace, Owner: kind + "/" + object.GetName() + "/" + string(object.GetUID())}, object}
}

func (s *scene) run(name string) owner {
	run := &v1alpha1.WorkflowRun{ObjectMeta: s.meta(name)}
	s.Expect(yaml.Unmarshal([]byte(`workflowRef: {name: any}`), &run.Spec)).To(Succeed())
	return s.own(protocol.OwnerKindRun, run)
}

func (s *scene) stage(name string) owner {
	stage := &v1alpha1.Stage{ObjectMeta: s.meta(name)}
	s.Expect(yaml.Unmarshal([]byte(`sleep: 1s`), &stage.Spec)).To(Succeed())
	return s.own(protocol.OwnerKindStage, stage)
}

func (s *scene) delete(object client.Object, options ...client.DeleteOption) {
	s.t.Helper()
	s.Expect(admin.Delete(s.ctx, object, options...)).To(Succeed())
}

func (s *scene) patch(object client.Object, patch string) {
	s.t.Helper()
	s.Expect(admin.Patch(s.ctx, object, client.RawPatch(client.Merge.Type(), []byte(patch)))).To(Succeed())
}

func shell(name, script string) corev1.Container {
	return corev1.Container{Name: name, Image: "ignored", Command: []string{"sh", "-ec", script}}
}

// pod starts a stage's pod, and waits for a phase.
func (s *scene) pod(phase corev1.PodPhase, main corev1.Container, inits ...corev1.Container) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: s.meta(strings.ToLower(rand.Text())), Spec: corev1.PodSpec{
		InitContainers: inits, Containers: []corev1.Container{main},
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: "step", TerminationGracePeriodSeconds: new(int64(3600)),
	}}
	pod.Labels = map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentStep}
	s.create(pod)
	s.until(pod, phase)
	return pod
}

func (s *scene) running() *corev1.Pod { return s.pod(corev1.PodRunning, shell("main", "sleep 3600")) }

func (s *scene) until(pod *corev1.Pod, phase corev1.PodPhase) {
	s.t.Helper()
	s.Eventually(func() (corev1.PodPhase, error) {
		err := admin.Get(s.ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase, err
	}).Should(Equal(phase))
}

// token returns one of the scene's account, which is bound to a pod unless that is nil.
func (s *scene) token(pod *corev1.Pod, audiences ...string) string {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	s.Expect(admin.SubResource("token").Create(s.ctx, &corev1.ServiceAccount{ObjectMeta: s.meta("step")}, request)).To(Succeed())
	return request.Status.Token
}

// caller talks to the gateway with a token, through the client or as curl would.
type caller struct {
	*gatewayclient.Client
	scene *scene
	token string
}

func authority() []byte {
	pem, _ := cluster.GatewayEndpoint().CABundle() // local mode's is in memory
	return pem
}

func (s *scene) holding(token string) caller {
	return caller{gatewayclient.New(cluster.GatewayEndpoint().Address, authority(), func() (string, error) { return token, nil }), s, token}
}

func (s *scene) as(pod *corev1.Pod) caller { return s.holding(s.token(pod, protocol.Audience)) }

func (c caller) put(to owner, content string) protocol.Blob {
	c.scene.t.Helper()
	blob, err := c.PutBytes(c.scene.ctx, to.Scope, []byte(content))
	c.scene.Expect(err).NotTo(HaveOccurred())
	return blob
}

func (c caller) retain(to owner, content string) protocol.Blob {
	c.scene.t.Helper()
	blob, err := c.Put(c.scene.ctx, to.Scope, true, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
	c.scene.Expect(err).NotTo(HaveOccurred())
	return blob
}

func (c caller) tryPut(to owner) error {
	_, err := c.PutBytes(c.scene.ctx, to.Scope, []byte("content"))
	return err
}

func (c caller) get(blob protocol.Blob) (string, error) {
	content, err := c.GetBytes(c.scene.ctx, blob)
	if err != nil {
		return "", err
	}
	return string(content), nil
}

func (c caller) tryGet(blob protocol.Blob) error {
	_, err := c.get(blob)
	return err
}

type answer struct {
	Code   int
	Body   string
	Header http.Header
}

// curl sends a request for a path as it is written, with pairs of a header's name and its value.
func (c caller) curl(method, path string, headers ...string) answer {
	c.scene.t.Helper()
	request, err := http.NewRequestWithContext(c.scene.ctx, method, cluster.GatewayEndpoint().Address+path, nil)
	c.scene.Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+c.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority())
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request)
	c.scene.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	c.scene.Expect(err).NotTo(HaveOccurred())
	return answer{response.StatusCode, string(body), response.Header}
}

func (s *scene) path(key string) string { return "/v1/blobs/" + s.repository + "/" + key }

// keys lists a folder.
func (s *scene) keys(folder string) (keys []string) {
	s.t.Helper()
	got := s.manager.curl(http.MethodGet, s.path(folder))
	var listed []protocol.ObjectInfo
	s.Expect(json.Unmarshal([]byte(got.Body), &listed)).To(Succeed(), got.Body)
	for _, object := range listed {
		keys = append(keys, object.Key)
	}
	return keys
}

// files returns the files of the scene's namespace on a volume, those of uploads under way included.
func (s *scene) files(volume string) (files []string) {
	_ = filepath.WalkDir(filepath.Join(volume, s.namespace), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil // a folder may go meanwhile
	})
	return files
}

// configure gives the rest of the test a list of repositories, and waits until the gateway knows the last of them.
func (s *scene) configure(list, last string) {
	s.t.Helper()
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: repoconfig.ConfigMap}, Data: map[string]string{repoconfig.ConfigKey: list},
	}
	s.create(configMap)
	s.t.Cleanup(func() {
		s.Expect(admin.Delete(context.Background(), configMap)).To(Succeed())
		// A gateway that is still running could save a location again.
		cluster.StopGateway()
		locations := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ownNamespace, Name: repoconfig.LocationsConfigMap}}
		s.Expect(admin.Update(context.Background(), locations)).To(Succeed())
		s.Expect(cluster.StartGateway()).To(Succeed())
	})
	s.Eventually(func() int { return s.manager.curl(http.MethodGet, "/v1/blobs/"+last+"/"+s.namespace+"/").Code }).ShouldNot(Equal(http.StatusBadRequest))
}

func refused(code int, words string) OmegaMatcher {
	return And(BeAssignableToTypeOf(&gatewayclient.ResponseError{}), HaveField("Code", code), HaveField("Message", ContainSubstring(words)))
}

func answered(code int, words string) OmegaMatcher {
	return And(HaveField("Code", code), HaveField("Body", ContainSubstring(words)))
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return string(data)
}
