// Package processgroup ties process groups and a folder to the life of this process. A shell waits on a
// pipe that only this process holds open. When the pipe closes, by Cut or because this process has
// ended in any way, the shell kills the groups and removes the folder.
package processgroup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// groups is the subfolder with a file for each process group, which holds the group's id.
const groups = "groups"

// watch is the shell's script. It moves the list of groups aside, after which none can be added.
// A killed process may finish one more write, so the removal has a second try.
const watch = `
read -r _
mv "$1/` + groups + `" "$1/cut"
for file in "$1"/cut/*; do
	{ read -r group <"$file" && kill -s KILL -- "-$group"; } 2>/dev/null
done
rm -rf "$1" 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf "$1"; }
`

// Reaper is a temporary folder, and a set of process groups.
type Reaper struct {
	// Dir is the folder, which only this user can enter.
	Dir string
	cut func() error
}

// NewReaper returns a tether with a new folder.
func NewReaper() (*Reaper, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "windlass-")
	if err != nil {
		return nil, err
	}
	var complaints bytes.Buffer
	shell := exec.Command("/bin/sh", "-c", watch, "windlass-tether", dir) //nolint:noctx // it has to outlive this process
	shell.Stderr = &complaints
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of the reach of Ctrl-C
	pipe, err := shell.StdinPipe()
	if err = errors.Join(err, os.Mkdir(filepath.Join(dir, groups), 0o700)); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &Reaper{Dir: dir, cut: sync.OnceValue(func() error {
		if err := errors.Join(pipe.Close(), shell.Wait()); err != nil {
			return fmt.Errorf("removing %s: %w: %s", dir, err, bytes.TrimSpace(complaints.Bytes()))
		}
		return nil
	})}, nil
}

// Close kills the groups and removes the folder. It may be called more than once.
func (t *Reaper) Close() error { return t.cut() }

// Add adds a process group. Call untie once it has ended, since its id may then be used again.
func (t *Reaper) Add(group int) (untie func(), err error) {
	id := strconv.Itoa(group)
	file := filepath.Join(t.Dir, groups, id)
	return func() { _ = os.Remove(file) }, os.WriteFile(file, []byte(id+"\n"), 0o600) // Cut may have removed it
}

// Reservation is a place for a process group whose id only another process will know.
type Reservation struct {
	// File is where that process writes the id, followed by a newline, to tie the group.
	File string
}

// Reserve returns a reservation. The name must not be a number, nor be in use.
func (t *Reaper) Reserve(name string) Reservation {
	return Reservation{File: filepath.Join(t.Dir, groups, name)}
}

// Kill kills and unties the group, if one was tied.
func (r Reservation) Kill() {
	text, _ := os.ReadFile(r.File) // Without a file there is no id.
	group, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err == nil && group > 1 {
		_ = syscall.Kill(-group, syscall.SIGKILL) // It may be empty.
	}
	_ = os.Remove(r.File) // Cut may have removed it.
}

// WrapProgram returns a script that ties itself and then becomes program, in the tether's folder. It is for
// a program that a library starts, as the leader of a group and one at a time, without giving its id.
func (t *Reaper) WrapProgram(program string) (string, error) {
	name := filepath.Base(program)
	script := fmt.Sprintf("#!/bin/sh\ncd %s && echo $$ >%s && exec %s \"$@\"\n",
		quote(t.Dir), quote(filepath.Join(groups, name)), quote(program))
	path := filepath.Join(t.Dir, name+".sh")
	// A child forked during the write would inherit the open file, which could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return path, os.WriteFile(path, []byte(script), 0o700)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
