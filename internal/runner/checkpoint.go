package runner

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"windlass.dev/windlass/internal/storage/archive"
)

const (
	// restoredMarker is a file in the scratch folder. It tells a pod's later steps that the checkpoint is in place.
	restoredMarker = "checkpoint-restored"
	// busyRetryDelay is the pause before a folder that changed while it was being saved is saved again.
	busyRetryDelay = time.Second
	// minQuietTime is how long the folder must have been unchanged when a command is killed, for it to be saved.
	minQuietTime = time.Second
)

var (
	errCheckpointChanged  = errors.New("the folder changed while it was being read")
	errKilledWhileWriting = errors.New("the command was killed while it was writing to the folder")
)

// Checkpoint describes the folder that is saved for a stage's next attempt.
type Checkpoint struct {
	// Name is what the gateway knows the checkpoint by. It is the same for all the attempts that share it.
	Name string `json:"name"`
	// Interval, if set, is how often the folder is saved while the command runs.
	Interval time.Duration `json:"interval,omitempty"`
}

// folderVersion changes when a folder does.
type folderVersion struct {
	// hash covers the names, modes, sizes and times of the folder's files.
	hash uint64
	// lastChange is the latest of those times, in Unix nanoseconds.
	lastChange int64
}

var folderVersionSeed = maphash.MakeSeed()

func readFolderVersion(dir string) (folderVersion, error) {
	var version folderVersion
	var hash maphash.Hash
	hash.SetSeed(folderVersionSeed)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(&hash, path, info.Mode(), info.Size(), info.ModTime().UnixNano())
			version.lastChange = max(version.lastChange, info.ModTime().UnixNano())
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = errCheckpointChanged // A file was removed during the walk.
	}
	version.hash = hash.Sum64()
	return version, err
}

func (s *Session) checkpointDir() string { return filepath.Join(s.sharedDir, CheckpointDir) }

// restoreCheckpoint creates the checkpoint's folder with what an earlier attempt has saved, unless an earlier step of
// this pod has done so.
func (s *Session) restoreCheckpoint(ctx context.Context) error {
	marker := filepath.Join(s.sharedDir, scratchDir, restoredMarker)
	if _, err := os.Stat(marker); s.Checkpoint == nil || err == nil {
		return nil
	}
	dir := s.checkpointDir()
	if err := makeWorldWritable(dir, true); err != nil {
		return err
	}
	blob, err := s.Gateway.FindCheckpoint(ctx, s.StorageScope, s.Checkpoint.Name)
	if err == nil && blob != nil {
		err = s.Gateway.Get(ctx, *blob, func(r io.Reader) error { return archive.Unpack(r, dir, archive.Options{}) })
	}
	if err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	if s.savedCheckpoint, err = readFolderVersion(dir); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o644)
}

// startSavingCheckpoints saves the checkpoint at its interval, if it has one. The function that it returns stops that,
// and abandons a save that is under way.
func (s *Session) startSavingCheckpoints() (stop func()) {
	if s.Checkpoint == nil || s.Checkpoint.Interval == 0 {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for delay := s.Checkpoint.Interval; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(delay):
			}
			delay = s.Checkpoint.Interval
			if err := s.saveCheckpoint(ctx); errors.Is(err, errCheckpointChanged) {
				delay = max(busyRetryDelay, delay/10)
				reportUnsavedCheckpoint(err)
			} else if ctx.Err() == nil {
				reportUnsavedCheckpoint(err)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// saveLastCheckpoint is saveCheckpoint for a command that has just ended. One that was killed had no chance to finish a
// write, so if it was busy with the folder, the previous checkpoint is kept.
func (s *Session) saveLastCheckpoint(exit commandExit) error {
	if s.Checkpoint == nil {
		return nil
	}
	if exit.code == exitBySignal+int(syscall.SIGKILL) {
		version, err := readFolderVersion(s.checkpointDir())
		if err != nil || version == s.savedCheckpoint {
			return err
		}
		if time.Since(time.Unix(0, version.lastChange)) < minQuietTime {
			return errKilledWhileWriting
		}
	}
	return s.saveCheckpoint(context.Background())
}

// saveCheckpoint replaces the stored checkpoint with the folder, unless that has not changed. If the folder changes
// meanwhile, nothing is stored, because the copy could have parts of two states.
func (s *Session) saveCheckpoint(ctx context.Context) error {
	dir := s.checkpointDir()
	version, err := readFolderVersion(dir)
	if err != nil || version == s.savedCheckpoint {
		return err
	}
	blob, err := s.Gateway.Put(ctx, s.StorageScope, false, func(w io.Writer) error {
		packErr := archive.Pack(w, dir)
		if versionAfter, err := readFolderVersion(dir); err != nil || versionAfter != version {
			return errCheckpointChanged
		}
		return packErr
	})
	if err != nil {
		return err
	}
	if err := s.Gateway.ReplaceCheckpoint(ctx, s.StorageScope, s.Checkpoint.Name, blob); err != nil {
		return err
	}
	s.savedCheckpoint = version
	return nil
}

// reportUnsavedCheckpoint writes an error from saveCheckpoint, which may be nil, to the step's log. The attempt is not
// affected, and the next one gets the previous checkpoint.
func reportUnsavedCheckpoint(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "windlass: the checkpoint was not saved: %v\n", err)
	}
}
