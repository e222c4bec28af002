package cli_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/cli"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

// programName is the name under which the test binary is the CLI, for the tests that send signals.
const programName = "windlass"

// testTimeout stops a test that hangs. A passing test takes far less.
const testTimeout = 5 * time.Minute

var shared struct {
	once    sync.Once
	cluster *local.Cluster
	err     error
}

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	if strings.HasSuffix(os.Args[0], programName) {
		streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
		os.Exit(cli.Main(context.Background(), os.Args, streams))
	}
	SetDefaultEventuallyTimeout(testTimeout)
	code := m.Run()
	if shared.cluster != nil {
		if err := shared.cluster.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// sandbox is a namespace of its own in the cluster that the tests share.
type sandbox struct {
	client.Client
	// flags make a command use this cluster and namespace.
	flags []string
}

// skipIfShort skips a test that starts local mode, which takes several seconds.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts local mode")
	}
}

func newSandbox(t *testing.T) sandbox {
	t.Helper()
	skipIfShort(t)
	g := NewWithT(t)
	shared.once.Do(func() {
		shared.cluster, shared.err = local.Start(context.Background(), local.Options{Notices: os.Stderr})
	})
	g.Expect(shared.err).NotTo(HaveOccurred())
	admin, err := client.New(shared.cluster.Config, client.Options{Scheme: manager.Scheme()})
	g.Expect(err).NotTo(HaveOccurred())
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	g.Expect(admin.Create(t.Context(), namespace)).To(Succeed())
	kubeconfig := file(t, "kubeconfig", string(shared.cluster.KubeConfig))
	return sandbox{
		Client: client.NewNamespacedClient(admin, namespace.Name),
		flags:  []string{"--kubeconfig", kubeconfig, "-n", namespace.Name},
	}
}

func (s sandbox) run(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	return windlass(t, stdin, slices.Concat([]string{"run"}, s.flags, args)...)
}

// do runs a windlass command in the sandbox, with no standard input.
func (s sandbox) do(t *testing.T, args ...string) outcome {
	t.Helper()
	return windlass(t, "", slices.Concat(args, s.flags)...)
}

// says matches an outcome by its exit code, and by patterns for what it printed on either stream.
func says(code int, patterns ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", code)}
	for _, pattern := range patterns {
		printed := func(got outcome) string { return got.Err + got.Out }
		matchers = append(matchers, WithTransform(printed, MatchRegexp("(?m)"+pattern)))
	}
	return And(matchers...)
}

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

// outcome is the exit code of a command and what it printed.
type outcome struct {
	Code     int
	Out, Err string
}

func windlass(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	streams := genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &stdout, ErrOut: &stderr}
	code := cli.Main(ctx, append([]string{programName}, args...), streams)
	t.Logf("windlass %s: exit code %d\n%s%s", strings.Join(args, " "), code, &stderr, &stdout)
	return outcome{Code: code, Out: stdout.String(), Err: stderr.String()}
}

// process is the CLI running as a separate process.
type process struct {
	*exec.Cmd
	out, err *gbytes.Buffer
}

func start(t *testing.T, stdin string, args ...string) process {
	t.Helper()
	p := prepare(t, stdin, args...)
	NewWithT(t).Expect(p.Start()).To(Succeed())
	return p
}

func prepare(t *testing.T, stdin string, args ...string) process {
	t.Helper()
	self, err := os.Executable()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	p := process{Cmd: exec.CommandContext(t.Context(), self, args...), out: gbytes.NewBuffer(), err: gbytes.NewBuffer()}
	p.Args[0], p.Stdin, p.Stdout, p.Stderr = programName, strings.NewReader(stdin), p.out, p.err
	return p
}

// signal sends a signal to the process, waits for it to exit, and returns its exit code.
func (p process) signal(g Gomega, signal os.Signal) int {
	g.Expect(p.Process.Signal(signal)).To(Succeed())
	_ = p.Wait() // the code says it
	return p.ProcessState.ExitCode()
}

func object(kind, metadata, spec string) string {
	const format = "---\napiVersion: windlass.dev/v1alpha1\nkind: %s\nmetadata: {%s}\nspec: %s\n"
	return fmt.Sprintf(format, kind, metadata, spec)
}

// scripted is a Workflow's spec with one stage, `s`, which runs a script.
func scripted(script string) string {
	return fmt.Sprintf(`{stages: [{name: s, container: {image: "busybox:1.35", script: %q}}]}`, script)
}

func (s sandbox) pods(t *testing.T) func() ([]corev1.Pod, error) {
	return func() ([]corev1.Pod, error) {
		var list corev1.PodList
		err := s.List(t.Context(), &list)
		return list.Items, err
	}
}
