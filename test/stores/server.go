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
	bucketName   = "windlass"
	startTimeout = 2 * time.Minute
	startTries   = 3
)

// bucketServer describes how to run a program that serves a bucket.
type bucketServer struct {
	// portCount is the number of ports that the program needs.
	portCount int
	// command returns the command line. The program must serve the bucket on the first port, and keep its files in dir.
	command func(dir string, ports []string) []string
	// createBucket is called until it succeeds, so it also serves as the readiness check.
	createBucket func(ctx context.Context, endpoint string) error
}

// start starts the server, and returns its endpoint. It tries several times, because another process may take a free
// port before the server does, and the server then exits.
func (s bucketServer) start(t TB) string {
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

func (s bucketServer) startOnce(t TB) (string, error) {
	t.Helper()
	dir := t.TempDir()
	ports := findFreePorts(t, s.portCount)
	args := s.command(dir, ports)
	// Cancelling ctx kills the server. It is also cancelled when the server exits, which ends the polling below.
	ctx, cancel := context.WithCancel(context.Background())
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = dieWithParent()
	exited := make(chan struct{})
	var exitErr error
	go func() {
		exitErr = cmd.Run()
		cancel()
		close(exited)
	}()
	stop := func() {
		cancel()
		<-exited
	}
	t.Cleanup(stop)

	endpoint := "http://" + net.JoinHostPort(loopback, ports[0])
	var createErr error
	tryToCreateBucket := func(ctx context.Context) (bool, error) {
		createErr = s.createBucket(ctx, endpoint)
		return createErr == nil, nil
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, tryToCreateBucket)
	if err != nil {
		stop()
		return "", fmt.Errorf("%s did not start (%w): %w\n%s", args[0], exitErr, createErr, &output)
	}
	return endpoint, nil
}

// findFreePorts returns ports that are free at this moment. It keeps each one open until it has them all, so that they
// differ.
func findFreePorts(t TB, count int) []string {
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
