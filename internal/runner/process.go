package runner

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// These exit codes are the ones that a shell uses.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	exitBySignal      = 128
	exitStopped       = exitBySignal + int(syscall.SIGTERM)
	exitKilled        = exitBySignal + int(syscall.SIGKILL)
)

// stdoutDrainTimeout is how long the runner waits for a background process to close the command's standard output.
const stdoutDrainTimeout = time.Second

// commandExit is how a command ended.
type commandExit struct {
	code  int
	cause EndCause
	// killedAt is when the command, or a process that it left behind, was ended by SIGKILL. It is zero if none was.
	killedAt time.Time
}

// supervise runs a command in its own process group, forwards signals to it, and waits for it to end. It returns an
// error if the command could not be started. If stdout is set, it gets a copy of the command's standard output.
func supervise(
	command []string, stdout *headBuffer, signals <-chan os.Signal, killAfter time.Duration,
) (commandExit, error) {
	child := exec.Command(command[0], command[1:]...) //nolint:noctx // signals end it, not a context
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.SysProcAttr = newGroupAttributes()
	if errors.Is(child.Err, exec.ErrDot) {
		child.Err = nil // If the image's PATH includes the current folder, that is the user's choice.
	}
	if stdout != nil {
		pipe, drain, err := teeStdout(stdout)
		if err != nil {
			return commandExit{code: ExitFailed}, err
		}
		defer drain()
		child.Stdout = pipe
	}

	if err := child.Start(); err != nil {
		return commandExit{code: ExitCodeForStartError(err)}, err
	}
	group := processGroup(child.Process.Pid)
	if err := WriteGroupFile(child.Process.Pid); err != nil {
		group.kill()
		return commandExit{code: ExitFailed}, err
	}
	return group.wait(signals, killAfter)
}

// teeStdout returns a pipe whose content is copied both to standard output and to buffer. Calling drain closes the
// pipe, and waits for the copy to finish.
func teeStdout(buffer *headBuffer) (pipe *os.File, drain func(), err error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, fmt.Errorf("creating a pipe for standard output: %w", err)
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(io.MultiWriter(buffer, os.Stdout), reader) // This ends at EOF or at drain's deadline.
	}()
	return writer, func() {
		_ = writer.Close()
		_ = reader.SetReadDeadline(time.Now().Add(stdoutDrainTimeout))
		<-copied
	}, nil
}

// reapUntil waits for the process pid to end, and returns its exit code. Meanwhile it reaps every other child, as the
// first process of a container must.
func reapUntil(pid int) (int, error) {
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR): // Try again.
		case err != nil:
			return ExitFailed, err
		case ended == pid:
			return ExitCodeOf(status), nil
		}
	}
}

// ExitCodeOf returns the exit code that a shell would give for a process that has ended.
func ExitCodeOf(status syscall.WaitStatus) int {
	if status.Signaled() {
		return exitBySignal + int(status.Signal())
	}
	return status.ExitStatus()
}

// ExitCodeForStartError returns the exit code that a shell would give for a command that could not be started.
func ExitCodeForStartError(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound
	}
	return exitNotExecutable
}
