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
	exitBySignal = 128
	// drainTime is how long a process that has left its group may keep the container's output open.
	drainTime = time.Second
)

// process is a container's first process, which leads a group with all that it starts.
type process struct {
	leader *os.Process
	// done is closed once the group is killed and the log is whole. The fields after it are set by then.
	done     chan struct{}
	exitCode int32
	endedAt  time.Time
}

func (s *sandbox) start(c *container, env environment) (*process, error) {
	command, err := s.command(&c.spec, env)
	if err != nil {
		return nil, err
	}
	// The runner puts its command in a group of its own, which must end with the container too.
	innerGroup := s.node.tether.Reserve(string(s.uid) + "-" + c.spec.Name)
	if filepath.Base(command.Args[0]) == runner.Program {
		command.Env = append(command.Env, runner.GroupFileEnv+"="+innerGroup.File)
	}
	// The log file itself would not do: `echo >/dev/stderr` would truncate it.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if err := c.log.record(reader); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	command.Stdout, command.Stderr = writer, writer
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a new group, with no terminal
	if err := command.Start(); err != nil {
		return nil, err
	}
	untie, err := s.node.tether.Add(command.Process.Pid)
	if err != nil {
		killGroup(command)
		return nil, errors.Join(err, command.Wait())
	}
	p := &process{leader: command.Process, done: make(chan struct{})}
	go func() {
		_ = command.Wait() // the state has the outcome
		p.exitCode, p.endedAt = exitCode(command.ProcessState), time.Now()
		killGroup(command) // as a container ends with its first process
		innerGroup.Kill()
		untie()
		_ = reader.SetReadDeadline(time.Now().Add(drainTime)) // the log may have closed it
		<-c.log.closed
		close(p.done)
		s.wake()
	}()
	return p, nil
}

func killGroup(command *exec.Cmd) {
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // it may be empty
}

func exitCode(state *os.ProcessState) int32 {
	code := state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = exitBySignal + int(status.Signal())
	}
	return int32(code)
}

// signal reaches the first process only, as a kubelet's does.
func (p *process) signal(signal syscall.Signal) {
	_ = p.leader.Signal(signal) // it may just have ended
}

func (p *process) ended() bool { return isClosed(p.done) }

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}
