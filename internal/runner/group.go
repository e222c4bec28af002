package runner

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// GroupFileEnv is a variable that names a file to which the runner writes the ID of the command's process group. Local
// mode sets it so that it can kill that group. In a real pod, the group ends with the container.
const GroupFileEnv = "WINDLASS_GROUP_FILE"

const (
	// groupPollInterval is how often the runner checks whether a stopped process group is empty.
	groupPollInterval = 10 * time.Millisecond
	// killTimeout is how long the runner waits for killed processes to disappear.
	killTimeout = 200 * time.Millisecond
)

// processGroup is the command and the processes that it starts. Its value is the command's process ID.
type processGroup int

// newGroupAttributes makes a process the leader of a new group. If the runner has a terminal, the new group becomes
// its foreground group, because a background group is stopped when it reads from the terminal.
func newGroupAttributes() *syscall.SysProcAttr {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return &syscall.SysProcAttr{Setpgid: true, Foreground: err == nil && foreground == syscall.Getpgrp()}
}

// WriteGroupFile writes the IDs of process groups, one on each line, to the file that GroupFileEnv names, if it names
// one.
func WriteGroupFile(groups ...int) error {
	file := os.Getenv(GroupFileEnv)
	if file == "" {
		return nil
	}
	var lines []byte
	for _, group := range groups {
		lines = fmt.Appendln(lines, group)
	}
	if err := os.WriteFile(file, lines, 0o600); err != nil {
		return fmt.Errorf("recording the command's process group: %w", err)
	}
	return nil
}

// wait forwards signals until the command has ended. A stop signal goes to the whole group, and whatever is left of
// the group after killAfter is killed. Other signals go only to the command.
func (g processGroup) wait(signals <-chan os.Signal, killAfter time.Duration) (commandExit, error) {
	var (
		code      int
		err       error
		reaped    = make(chan struct{})
		cause     = EndedByItself
		killAt    time.Time
		killedAt  time.Time
		killTimer <-chan time.Time
	)
	go func() {
		defer close(reaped)
		code, err = reapUntil(int(g))
	}()
	for {
		select {
		case received := <-signals:
			switch {
			case cause == EndedByStop: // A later signal changes neither the cause nor the deadline.
			case isStopSignal(received):
				cause = EndedByStop
				killAt = time.Now().Add(killAfter)
				killTimer = time.After(killAfter)
			default:
				cause = EndUnknown
			}
			g.forward(received)
		case <-killTimer:
			g.kill()
		case <-reaped:
			if code == exitKilled {
				killedAt = time.Now()
			}
			if cause == EndedByStop && !g.killRemaining(killAt) && killedAt.IsZero() {
				killedAt = killAt
			}
			return commandExit{code: code, cause: cause, killedAt: killedAt}, err
		}
	}
}

func isStopSignal(signal os.Signal) bool {
	return signal == syscall.SIGTERM || signal == syscall.SIGINT
}

func (g processGroup) forward(signal os.Signal) {
	target := int(g)
	if isStopSignal(signal) {
		target = -target // A negative ID means the whole group.
	}
	_ = syscall.Kill(target, signal.(syscall.Signal)) // It may just have ended.
}

// killRemaining gives the rest of a stopped group until killAt to shut down, and then kills it, so that nothing writes
// to the outputs while they are saved. This is needed because a shell often exits before the program that it started.
func (g processGroup) killRemaining(killAt time.Time) (endedInTime bool) {
	endedInTime = g.waitUntilEmpty(killAt)
	g.kill()
	g.waitUntilEmpty(time.Now().Add(killTimeout))
	return endedInTime
}

// kill kills the group. If the runner is the container's first process, it also kills processes that left the group.
func (g processGroup) kill() {
	_ = syscall.Kill(-int(g), syscall.SIGKILL) // The group may be empty.
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL) // There may be no other process.
	}
}

func (g processGroup) waitUntilEmpty(deadline time.Time) (isEmpty bool) {
	for time.Now().Before(deadline) {
		// A process that has ended stays in its group until it is reaped.
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid > 0 {
			continue
		}
		if errors.Is(syscall.Kill(-int(g), 0), syscall.ESRCH) {
			return true
		}
		time.Sleep(groupPollInterval)
	}
	return false
}
