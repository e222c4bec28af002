package runner

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// GroupFileEnv names a file in which the runner writes the id of the command's process group. Local mode
// sets it, because it has no container with which the group would end if the runner were killed.
const GroupFileEnv = "WINDLASS_GROUP_FILE"

const (
	// groupPollInterval is how often the runner checks whether a stopped process group is empty.
	groupPollInterval = 10 * time.Millisecond
	// killTime is how long killed processes are given to disappear.
	killTime = 200 * time.Millisecond
)

// processGroup is the command with the processes that it starts. Its value is the command's process id.
type processGroup int

// newGroupAttributes makes a process the leader of a new group. If the runner has a terminal, the group
// gets it, because a group in the background is stopped when it reads from one.
func newGroupAttributes() *syscall.SysProcAttr {
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return &syscall.SysProcAttr{Setpgid: true, Foreground: err == nil && foreground == syscall.Getpgrp()}
}

// record writes the group's id to the file that GroupFileEnv names, if it names one.
func (g processGroup) record() error {
	file := os.Getenv(GroupFileEnv)
	if file == "" {
		return nil
	}
	if err := os.WriteFile(file, []byte(strconv.Itoa(int(g))+"\n"), 0o600); err != nil {
		return fmt.Errorf("recording the command's process group: %w", err)
	}
	return nil
}

// wait passes signals on until the command has ended. A stop signal goes to the whole group, which is
// killed if any of it is left after killAfter. Other signals go to the command alone.
func (g processGroup) wait(signals <-chan os.Signal, killAfter time.Duration) (exit, error) {
	var (
		code    int
		err     error
		reaped  = make(chan struct{})
		end     = EndedByItself
		killAt  time.Time
		overdue <-chan time.Time
	)
	go func() {
		defer close(reaped)
		code, err = reapUntil(int(g))
	}()
	for {
		select {
		case received := <-signals:
			switch {
			case end == EndedByStop:
			case isStop(received):
				end = EndedByStop
				killAt = time.Now().Add(killAfter)
				overdue = time.After(killAfter)
			default:
				end = EndUnknown
			}
			g.forward(received)
		case <-overdue:
			g.kill()
		case <-reaped:
			if end == EndedByStop {
				g.finish(killAt)
			}
			return exit{code: code, end: end}, err
		}
	}
}

func isStop(signal os.Signal) bool { return signal == syscall.SIGTERM || signal == syscall.SIGINT }

func (g processGroup) forward(signal os.Signal) {
	target := int(g)
	if isStop(signal) {
		target = -target
	}
	_ = syscall.Kill(target, signal.(syscall.Signal)) // It may just have ended.
}

// finish lets the rest of a stopped group shut down until killAt, and then kills it, so that nothing
// writes to the outputs while they are saved. A shell often exits before the program that it started.
func (g processGroup) finish(killAt time.Time) {
	g.awaitEmpty(killAt)
	g.kill()
	g.awaitEmpty(time.Now().Add(killTime))
}

// kill kills the group. As the first process of a container, it also kills those that have left the group.
func (g processGroup) kill() {
	_ = syscall.Kill(-int(g), syscall.SIGKILL) // The group may be empty.
	if os.Getpid() == 1 {
		_ = syscall.Kill(-1, syscall.SIGKILL) // There may be no other process.
	}
}

func (g processGroup) awaitEmpty(deadline time.Time) {
	for time.Now().Before(deadline) {
		// A process that has ended stays in its group until it is reaped.
		if pid, _ := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid > 0 {
			continue
		}
		if errors.Is(syscall.Kill(-int(g), 0), syscall.ESRCH) {
			return
		}
		time.Sleep(groupPollInterval)
	}
}
