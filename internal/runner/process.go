package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Exit codes, as a shell gives them.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	exitBySignal      = 128
	exitStopped       = exitBySignal + int(syscall.SIGTERM)
)

// drainTime is how long a process that the command left behind may keep its standard output open.
const drainTime = time.Second

// exit is how a command ended.
type exit struct {
	code int
	end  EndCause
}

// supervise runs a command to its end, in a process group of its own, and passes signals on to it. The error
// says why it could not start. If stdout is set, it gets a copy of the command's standard output.
func supervise(command []string, stdout *head, signals <-chan os.Signal, killAfter time.Duration) (exit, error) {
	child := exec.Command(command[0], command[1:]...) //nolint:noctx // signals end it, not a context
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.SysProcAttr = newGroupAttributes()
	if errors.Is(child.Err, exec.ErrDot) {
		child.Err = nil // the image's PATH is the user's to set
	}
	if stdout != nil {
		pipe, drain, err := tee(stdout)
		if err != nil {
			return exit{code: exitRunnerFailed}, err
		}
		defer drain()
		child.Stdout = pipe
	}

	err := child.Start()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exit{code: exitNotFound}, err
	} else if err != nil {
		return exit{code: exitNotExecutable}, err
	}
	group := processGroup(child.Process.Pid)
	if err := group.record(); err != nil {
		group.kill()
		return exit{code: exitRunnerFailed}, err
	}
	return group.wait(signals, killAfter)
}

// tee returns a pipe that is copied to standard output and to kept. drain waits for its end.
func tee(kept *head) (pipe *os.File, drain func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(kept, os.Stdout), reader) // it ends by EOF or by the deadline
	}()
	return writer, func() {
		_ = writer.Close()
		_ = reader.SetReadDeadline(time.Now().Add(drainTime))
		<-copied
	}, nil
}

// reapUntil waits for any child, as the first process of a container must, until pid ends.
func reapUntil(pid int) (int, error) {
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return exitRunnerFailed, err
		case ended == pid && status.Signaled():
			return exitBySignal + int(status.Signal()), nil
		case ended == pid:
			return status.ExitStatus(), nil
		}
	}
}
