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

// A complete record in the spool has no file extension. Files with these extensions are skipped.
const (
	tempExtension       = ".tmp"
	unreadableExtension = ".unreadable"
)

// spool is the folder of the records that are not in the database yet. It has one file for each round of a run.
type spool struct {
	dir string
	log logr.Logger
	// changed receives a value when the flusher may have work to do.
	changed chan struct{}
	// isFull is true if the latest record could not be written for lack of disk space.
	isFull atomic.Bool
}

// storeFunc stores a record. The run is the one on the record's first line.
type storeFunc func(run *v1alpha1.WorkflowRun, record io.Reader) error

func newSpool(dir string, log logr.Logger) *spool {
	return &spool{dir: dir, log: log, changed: make(chan struct{}, 1)}
}

func (s *spool) createDir() error {
	if err := os.MkdirAll(s.dir, 0o770); err != nil {
		return fmt.Errorf("creating the spool: %w", err)
	}
	return nil
}

// notify wakes the flusher, without blocking.
func (s *spool) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// removeTempFiles removes the incomplete records that a killed gateway has left behind.
func (s *spool) removeTempFiles() {
	tempFiles, _ := fs.Glob(os.DirFS(s.dir), "*"+tempExtension) // Glob fails only for an invalid pattern.
	for _, name := range tempFiles {
		_ = os.Remove(filepath.Join(s.dir, name)) // A file that stays only wastes space.
	}
}

// recordPath returns the file of one round. The names sort by round, so drain stores a run's rounds in order.
func (s *spool) recordPath(uid string, round int32) string {
	if round == 0 {
		return filepath.Join(s.dir, uid)
	}
	return filepath.Join(s.dir, fmt.Sprintf("%s_%010d", uid, round))
}

func (s *spool) hasRound(uid string, round int32) bool {
	_, err := os.Stat(s.recordPath(uid, round))
	return err == nil
}

// add saves what write writes as the record of a round. It must not be called concurrently for the same UID.
func (s *spool) add(uid string, round int32, write func(io.Writer) error) (err error) {
	defer func() { s.isFull.Store(errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) }()
	file, err := os.Create(filepath.Join(s.dir, uid+tempExtension))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	defer s.notify()
	return os.Rename(file.Name(), s.recordPath(uid, round))
}

// drain passes each record to store and then removes its file. It stops at the first error.
func (s *spool) drain(store storeFunc) error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return fmt.Errorf("listing the spool: %w", err)
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != "" {
			continue
		}
		if err := s.drainFile(filepath.Join(s.dir, entry.Name()), store); err != nil {
			return err
		}
	}
	return nil
}

func (s *spool) drainFile(name string, store storeFunc) error {
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("opening a record in the spool: %w", err)
	}
	defer file.Close()
	run, err := history.ReadRun(file)
	if err != nil {
		// A damaged file is renamed, so that it does not block the files after it.
		s.log.Error(err, "A record cannot be read, and is put aside", "file", name+unreadableExtension)
		return os.Rename(name, name+unreadableExtension)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return fmt.Errorf("rewinding a record in the spool: %w", err)
	}
	if err := store(run, file); err != nil {
		return err
	}
	if err := os.Remove(name); err != nil {
		return fmt.Errorf("removing a stored record from the spool: %w", err)
	}
	return nil
}
