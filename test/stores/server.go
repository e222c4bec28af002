package stores

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 2 * time.Minute
	startTries   = 3
)

// server is a program that serves a bucket.
type server struct {
	ports int
	// command serves the bucket on the first of the ports, and keeps its files in dir.
	command func(dir string, ports []string) []string
	// prepare makes the bucket. It is called until it succeeds.
	prepare func(ctx context.Context, endpoint string) error
}

// start returns the server's endpoint. Another process may take a free port before the server does, and
// the server then exits, so it gets several tries.
func (s server) start(t TB) string {
	t.Helper()
	for try := 1; ; try++ {
		endpoint, err := s.startOnce(t)
		if err == nil {
			return endpoint
		}
		if try == startTries {
			t.Fatalf("%v", err)
		}
	}
}

func (s server) startOnce(t TB) (string, error) {
	t.Helper()
	dir, ports := t.TempDir(), freePorts(t, s.ports)
	args := s.command(dir, ports)
	running, kill := context.WithCancel(context.Background())
	var output bytes.Buffer
	cmd := exec.CommandContext(running, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, &output, &output, dieWithParent()
	exited := make(chan struct{})
	var exit error
	go func() {
		exit = cmd.Run()
		kill()
		close(exited)
	}()
	stop := func() {
		kill()
		<-exited
	}
	t.Cleanup(stop)

	endpoint := "http://" + net.JoinHostPort(loopback, ports[0])
	var last error
	err := wait.PollUntilContextTimeout(running, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = s.prepare(ctx, endpoint)
		return last == nil, nil
	})
	if err != nil {
		stop()
		return "", fmt.Errorf("%s did not start (%w): %w\n%s", args[0], exit, last, &output)
	}
	return endpoint, nil
}

func freePorts(t TB, count int) []string {
	t.Helper()
	var ports []string
	for range count {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
		must(t, err)
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}
