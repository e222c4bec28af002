package node_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
)

var (
	admin     client.Client
	clientset *kubernetes.Clientset
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	flag.Parse()
	if testing.Short() {
		m.Run() // newFixture skips the tests that need the cluster.
		return
	}
	if err := runWithCluster(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithCluster(m *testing.M) error {
	cluster, err := local.Start(context.Background(), local.Options{NoManager: true, Notices: os.Stderr})
	if err != nil {
		return err
	}
	clientset = kubernetes.NewForConfigOrDie(cluster.Config)
	admin, err = client.New(cluster.Config, client.Options{Scheme: manager.Scheme()})
	if err == nil {
		m.Run()
	}
	return errors.Join(err, cluster.Stop())
}

// fixture is one test's namespace, and a folder through which the test and its pods signal each other.
type fixture struct {
	*WithT
	ctx            context.Context
	namespace, dir string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a local cluster")
	}
	t.Parallel()
	s := &fixture{WithT: NewWithT(t), ctx: t.Context(), dir: t.TempDir()}
	s.SetDefaultEventuallyTimeout(time.Minute)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	s.Expect(admin.Create(s.ctx, namespace)).To(Succeed())
	s.namespace = namespace.Name
	return s
}

func (s *fixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

// shell returns a container that runs a script, in which $DIR is the fixture's folder.
func (s *fixture) shell(name, script string) corev1.Container {
	return corev1.Container{
		Name: name, Image: "ignored",
		Command: []string{"sh", "-ec", strings.ReplaceAll(script, "$", "$$")},
		Env:     []corev1.EnvVar{{Name: "DIR", Value: s.dir}},
	}
}

func (s *fixture) pod(script string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.meta("pod"), Spec: corev1.PodSpec{
		Containers:                    []corev1.Container{s.shell("main", script)},
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(3600)),
	}}
}

func (s *fixture) create(object client.Object) {
	s.Expect(admin.Create(s.ctx, object)).To(Succeed())
}

// waitFor reads a pod again until its status is as wanted.
func (s *fixture) waitFor(pod *corev1.Pod, wanted OmegaMatcher) {
	s.Eventually(func() (corev1.PodStatus, error) {
		err := admin.Get(s.ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status, err
	}).WithOffset(1).Should(wanted)
}

// waitForEnd waits for a pod's last phase, and returns how its first container ended.
func (s *fixture) waitForEnd(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	s.waitFor(pod, HaveField("Phase", BeElementOf(corev1.PodSucceeded, corev1.PodFailed)))
	return pod.Status.ContainerStatuses[0].State.Terminated
}

func (s *fixture) run(pod *corev1.Pod) *corev1.ContainerStateTerminated {
	s.create(pod)
	return s.waitForEnd(pod)
}

func (s *fixture) log(pod *corev1.Pod, options corev1.PodLogOptions) (string, error) {
	text, err := clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).DoRaw(s.ctx)
	return string(text), err
}

// output runs a pod that is to succeed, and returns its log.
func (s *fixture) output(pod *corev1.Pod) string {
	end := s.run(pod)
	text, err := s.log(pod, corev1.PodLogOptions{})
	s.Expect(end).To(HaveField("ExitCode", BeZero()), text)
	s.Expect(err).NotTo(HaveOccurred())
	return text
}

// waitForFile returns the line that a pod writes to a file of the fixture's folder.
func (s *fixture) waitForFile(name string) (line string) {
	s.Eventually(func() (string, error) {
		content, err := os.ReadFile(filepath.Join(s.dir, name))
		line = string(content)
		return line, err
	}).Should(HaveSuffix("\n"))
	return strings.TrimSuffix(line, "\n")
}

// gate is a piece of script that waits until openGate is called.
const gate = `until [ -e "$DIR/gate" ]; do sleep 0.02; done`

func (s *fixture) openGate() {
	s.Expect(os.WriteFile(filepath.Join(s.dir, "gate"), nil, 0o600)).To(Succeed())
}

// fifo is a named pipe that processes hold open. Unlike a process id, it tells a live process from
// one that nobody has reaped.
type fifo int

// holdFifo is a piece of script that makes the shell, and all that it starts, hold the fixture's fifo.
const holdFifo = `exec 3>"$DIR/fifo"`

func (s *fixture) fifo() fifo {
	path := filepath.Join(s.dir, "fifo")
	s.Expect(syscall.Mkfifo(path, 0o600)).To(Succeed())
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	s.Expect(err).NotTo(HaveOccurred())
	return fifo(descriptor)
}

func (f fifo) isHeld() bool {
	_, err := syscall.Read(int(f), make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

// writeProgram writes a script into the fixture's folder.
func (s *fixture) writeProgram(name, script string) {
	// A child forked during the write would inherit the open file, which could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	s.Expect(os.WriteFile(filepath.Join(s.dir, name), []byte("#!/bin/sh\n"+script), 0o700)).To(Succeed())
}
