package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"windlass.dev/windlass/internal/storage/archive"
)

const (
	// restoredMarker is a file in the scratch folder. It tells a pod's later steps that the checkpoint is in place. It
	// holds the hash of the version that the gateway has.
	restoredMarker = "checkpoint-restored"
	// busyRetryDelay is the pause before a folder that changed while it was being saved is saved again.
	busyRetryDelay = time.Second
	// minQuietTime is how long the folder must have been unchanged when a command is killed, for it to be saved.
	minQuietTime = time.Second
	// replaceGraceTime is how long the last request of a save may go on after the save has been abandoned.
	replaceGraceTime = 3 * time.Second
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
	hash string
	// lastChange is the latest of those times that is not in the future, in Unix nanoseconds.
	lastChange int64
}

func readFolderVersion(dir string) (folderVersion, error) {
	var version folderVersion
	hash := sha256.New()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Fprintln(hash, path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		if !info.ModTime().After(time.Now()) {
			version.lastChange = max(version.lastChange, info.ModTime().UnixNano())
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = errCheckpointChanged // A file was removed during the walk.
	}
	version.hash = hex.EncodeToString(hash.Sum(nil))
	return version, err
}

func (s *Session) checkpointDir() string { return filepath.Join(s.sharedDir, CheckpointDir) }

// restoreCheckpoint creates the checkpoint's folder with what an earlier attempt has saved, unless an earlier step of
// this pod has done so.
func (s *Session) restoreCheckpoint(ctx context.Context) error {
	if s.Checkpoint == nil {
		return nil
	}
	if hash, err := os.ReadFile(s.restoredMarkerPath()); err == nil {
		s.savedCheckpoint = string(hash)
		return nil
	}
	dir := s.checkpointDir()
	if err := makeWorldWritable(dir, true); err != nil {
		return err
	}
	blob, err := s.Gateway.FindCheckpoint(ctx, s.StorageScope, s.Checkpoint.Name)
	if err == nil && blob != nil {
		// The times are kept because a step often goes on from the newest of its files.
		options := archive.Options{KeepTimes: true}
		err = s.Gateway.Get(ctx, *blob, func(r io.Reader) error { return archive.Unpack(r, dir, options) })
	}
	if err != nil {
		return fmt.Errorf("the checkpoint: %w", err)
	}
	version, err := readFolderVersion(dir)
	if err != nil {
		return err
	}
	return s.recordSavedCheckpoint(version)
}

func (s *Session) restoredMarkerPath() string {
	return filepath.Join(s.sharedDir, scratchDir, restoredMarker)
}

// recordSavedCheckpoint notes, for this step and the later ones, which version of the folder the gateway has.
func (s *Session) recordSavedCheckpoint(version folderVersion) error {
	s.savedCheckpoint = version.hash
	if err := os.WriteFile(s.restoredMarkerPath(), []byte(version.hash), 0o600); err != nil {
		return err
	}
	// A later step may run as another user, and then cannot change the mode, which is right already.
	_ = os.Chmod(s.restoredMarkerPath(), 0o666)
	return nil
}

// periodicSaver saves the checkpoint at its interval, in the background.
type periodicSaver struct {
	// stopWaiting keeps further saves from starting, and cancelSave also abandons the one that is under way.
	stopWaiting context.CancelFunc
	cancelSave  context.CancelFunc
	stopped     sync.WaitGroup
	// latest is the version of the folder that the last save to start was for.
	latest atomic.Pointer[folderVersion]
}

// startSavingCheckpoints starts a periodicSaver. That does nothing if the checkpoint has no interval.
func (s *Session) startSavingCheckpoints() *periodicSaver {
	saving, cancelSave := context.WithCancel(context.Background())
	waiting, stopWaiting := context.WithCancel(saving)
	saver := &periodicSaver{stopWaiting: stopWaiting, cancelSave: cancelSave}
	if s.Checkpoint == nil || s.Checkpoint.Interval == 0 {
		return saver
	}
	saver.stopped.Go(func() {
		for delay := s.Checkpoint.Interval; ; {
			select {
			case <-waiting.Done():
				return
			case <-time.After(delay):
			}
			version, err := readFolderVersion(s.checkpointDir())
			if err == nil {
				saver.latest.Store(&version)
				err = s.saveCheckpoint(saving, version)
			}
			if saving.Err() == nil {
				reportUnsavedCheckpoint(err)
			}
			delay = s.Checkpoint.Interval
			if errors.Is(err, errCheckpointChanged) {
				delay = max(busyRetryDelay, delay/10)
			}
		}
	})
	return saver
}

// abandon stops the saver without finishing a save that is under way.
func (p *periodicSaver) abandon() {
	p.cancelSave()
	p.stopped.Wait()
}

// stop stops the saver. A save that is under way is finished if it is for the folder's current version, because there
// may be no time to start it again.
func (p *periodicSaver) stop(current folderVersion) {
	if latest := p.latest.Load(); latest != nil && *latest == current {
		p.stopWaiting()
		p.stopped.Wait()
	}
	p.abandon()
}

// saveLastCheckpoint saves the folder after the command has ended. One that was killed had no chance to finish a write,
// so if it was busy with the folder, the previous checkpoint is kept.
func (s *Session) saveLastCheckpoint(exit commandExit) error {
	if s.Checkpoint == nil {
		return nil
	}
	version, err := readFolderVersion(s.checkpointDir())
	if err != nil {
		return err
	}
	if !exit.killedAt.IsZero() && exit.killedAt.Sub(time.Unix(0, version.lastChange)) < minQuietTime {
		s.checkpointSaver.abandon()
		if version.hash != s.savedCheckpoint {
			return errKilledWhileWriting
		}
	}
	s.checkpointSaver.stop(version)
	return s.saveCheckpoint(context.Background(), version)
}

// saveCheckpoint replaces the stored checkpoint with the folder, unless it has that version already. If the folder
// changes meanwhile, nothing is stored, because the copy could have parts of two states.
func (s *Session) saveCheckpoint(ctx context.Context, version folderVersion) error {
	if version.hash == s.savedCheckpoint {
		return nil
	}
	dir := s.checkpointDir()
	blob, err := s.Gateway.Put(ctx, s.StorageScope, false, func(w io.Writer) error {
		packErr := archive.PackWithTimes(w, dir)
		if versionAfter, err := readFolderVersion(dir); err != nil || versionAfter != version {
			return errCheckpointChanged
		}
		return packErr
	})
	if err != nil {
		return err
	}
	// An abandoned request could still reach the gateway after that of a later save, and undo it. So it gets
	// time to end.
	replacing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(replaceGraceTime, cancel) })()
	if err := s.Gateway.ReplaceCheckpoint(replacing, s.StorageScope, s.Checkpoint.Name, blob); err != nil {
		return err
	}
	return s.recordSavedCheckpoint(version)
}

// reportUnsavedCheckpoint writes an error from saveCheckpoint, which may be nil, to the step's log. The attempt is not
// affected, and the next one gets the previous checkpoint.
func reportUnsavedCheckpoint(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "windlass: the checkpoint was not saved: %v\n", err)
	}
}
