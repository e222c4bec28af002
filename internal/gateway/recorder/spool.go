package recorder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/go-logr/logr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/history"
)

// The endings of the files that are not to be delivered.
const (
	unfinished = ".tmp"
	unreadable = ".unreadable"
)

// spool is the folder of the records that are not in the database yet, each named by its run's UID.
type spool struct {
	dir string
	// wake has a value if there may be something to deliver.
	wake chan struct{}
	// mutex keeps a later round's record from being removed in the place of the one that was delivered.
	mutex sync.Mutex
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

func (s *spool) hasRound(uid string, round int32) bool {
	file, err := os.Open(s.path(uid))
	if err != nil {
		return false
	}
	defer file.Close()
	run, err := history.ReadRun(file)
	return err == nil && run.Status.Round.Number >= round
}

// add keeps what write writes, if it says so. Only one call at a time may have the same UID.
func (s *spool) add(uid string, write func(io.Writer) (keep bool, err error)) (err error) {
	defer func() { s.full.Store(errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) }()
	file, err := os.Create(s.path(uid + unfinished))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	keep, err := write(file)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil || !keep {
		return err
	}
	defer s.nudge()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return os.Rename(file.Name(), s.path(uid))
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
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	run, damage := history.ReadRun(file)
	if damage == nil {
		if err := take(run, io.NewSectionReader(file, 0, opened.Size())); err != nil {
			return err
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if current, err := os.Stat(path); err != nil || !os.SameFile(opened, current) {
		return err
	}
	if damage != nil {
		log.Error(damage, "A record cannot be read, and is put aside", "file", path+unreadable)
		return os.Rename(path, path+unreadable)
	}
	return os.Remove(path)
}
