package node

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"windlass.dev/windlass/internal/runner"
)

const (
	// exitBySignal is added to a signal's number to give the exit code of a process that the signal killed.
	exitBySignal = 128
	// outputDrainTimeout is how long the node waits for a process that left its group to close the container's output.
	outputDrainTimeout = time.Second
)

// process is a container's first process. It leads a process group that includes everything that it starts.
type process struct {
	leader *os.Process
	// done is closed once the group has been killed and the log is complete. The fields below are set by then.
	done     chan struct{}
	exitCode int32
	endedAt  time.Time
}

// startProcess starts a container's command. When that ends, it kills the rest of the group and requeues the pod.
func (s *sandbox) startProcess(c *container, env environment) (*process, error) {
	command, err := s.command(&c.spec, env)
	if err != nil {
		return nil, err
	}
	// The runner starts the step's command in a separate process group, which must also end with the container.
	innerGroup := s.node.reaper.Reserve(string(s.uid) + "-" + c.spec.Name)
	if filepath.Base(command.Args[0]) == runner.Program {
		command.Env = append(command.Env, runner.GroupFileEnv+"="+innerGroup.File)
	}
	// The process writes to a pipe. If it had the log file itself, `echo >/dev/stderr` would truncate that.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if err := c.log.record(reader); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	command.Stdout, command.Stderr = writer, writer
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // This starts a new group, without a terminal.
	if err := command.Start(); err != nil {
		return nil, err
	}
	forgetGroup, err := s.node.reaper.Add(command.Process.Pid)
	if err != nil {
		killGroup(command)
		return nil, errors.Join(err, command.Wait())
	}
	p := &process{leader: command.Process, done: make(chan struct{})}
	go func() {
		_ = command.Wait() // ProcessState has the outcome.
		p.exitCode = exitCode(command.ProcessState)
		p.endedAt = time.Now()
		killGroup(command) // A container ends with its first process.
		innerGroup.Kill()
		forgetGroup()
		_ = reader.SetReadDeadline(time.Now().Add(outputDrainTimeout)) // The log may already have closed it.
		<-c.log.complete
		close(p.done)
		s.requeue()
	}()
	return p, nil
}

func killGroup(command *exec.Cmd) {
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // The group may be empty.
}

func exitCode(state *os.ProcessState) int32 {
	code := state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = exitBySignal + int(status.Signal())
	}
	return int32(code)
}

// signal sends a signal only to the first process, as a kubelet does.
func (p *process) signal(signal syscall.Signal) {
	_ = p.leader.Signal(signal) // It may just have ended.
}

func (p *process) hasEnded() bool { return isClosed(p.done) }

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
