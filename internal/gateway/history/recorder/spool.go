package recorder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/go-logr/logr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
)

// The endings of the files that are not to be delivered.
const (
	unfinished = ".tmp"
	unreadable = ".unreadable"
)

// spool is the folder of the records that are not in the database yet, each named by its run's UID and its round.
type spool struct {
	dir string
	// wake has a value if there may be something to deliver.
	wake chan struct{}
	// full says that the last record found no room.
	full atomic.Bool
}

func newSpool(dir string) *spool { return &spool{dir: dir, wake: make(chan struct{}, 1)} }

func (s *spool) prepare() error { return os.MkdirAll(s.dir, 0o770) }

func (s *spool) path(name string) string { return filepath.Join(s.dir, name) }

func (s *spool) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// discardUnfinished removes what a gateway that was killed has left.
func (s *spool) discardUnfinished() {
	left, _ := fs.Glob(os.DirFS(s.dir), "*"+unfinished) // the pattern is valid
	for _, name := range left {
		_ = os.Remove(s.path(name)) // one that stays only takes room
	}
}

// fileName sorts the rounds of a run in their order, which is that in which they are delivered.
func fileName(uid string, round int32) string {
	if round == 0 {
		return uid
	}
	return fmt.Sprintf("%s_%010d", uid, round)
}

func (s *spool) hasRound(uid string, round int32) bool {
	_, err := os.Stat(s.path(fileName(uid, round)))
	return err == nil
}

// add keeps what write writes. Only one call at a time may have the same UID.
func (s *spool) add(uid string, round int32, write func(io.Writer) error) (err error) {
	defer func() { s.full.Store(errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) }()
	file, err := os.Create(s.path(uid + unfinished))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	defer s.nudge()
	return os.Rename(file.Name(), s.path(fileName(uid, round)))
}

// drain hands over each record, and removes those that are taken. It stops at the first that is not.
func (s *spool) drain(log logr.Logger, take func(*v1alpha1.WorkflowRun, io.Reader) error) error {
	entries, err := os.ReadDir(s.dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); filepath.Ext(name) == "" {
			err = s.hand(log, s.path(name), take)
		}
	}
	return err
}

func (s *spool) hand(log logr.Logger, path string, take func(*v1alpha1.WorkflowRun, io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	run, damage := history.ReadRun(file)
	if damage != nil {
		log.Error(damage, "A record cannot be read, and is put aside", "file", path+unreadable)
		return os.Rename(path, path+unreadable)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := take(run, file); err != nil {
		return err
	}
	return os.Remove(path)
}
