package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/archive"
)

// The sender is the courier in a container of its own, which alone has the Secrets of `to` locations.
// It takes nothing from the step but a list of blobs. It fetches those from the gateway into a folder
// that the step cannot reach, so no link that the step makes can lead it to a Secret.

const (
	// handoverFile, in the work folder, maps the outputs that the sender is to send to their blobs, as JSON.
	handoverFile = "handover"
	// maxHandover is far more than the list of a stage's outputs takes.
	maxHandover          = 1 << 20
	handoverPollInterval = 100 * time.Millisecond
)

// errHandover does not quote the file, since the step controls what that is.
var errHandover = errors.New("the step has overwritten the list of artifacts to send")

// NeedsSender reports whether an output goes to a location with a Secret, which the step must not see.
func (s Output) NeedsSender() bool { return s.To != nil && s.To.Secret != "" }

// handOver tells the pod's sender, if it has one, which stored artifacts to send. With none, it just ends.
func (s *Session) handOver(refs map[string]OutputRef) error {
	if !slices.ContainsFunc(s.Outputs, Output.NeedsSender) {
		return nil
	}
	blobs := map[string]protocol.Blob{}
	for _, source := range s.Outputs {
		if ref, found := refs[source.Name]; found && source.NeedsSender() {
			blobs[source.Name] = ref.Blob
		}
	}
	encoded, _ := json.Marshal(blobs) // Strings and numbers always encode.
	file := filepath.Join(s.workDir, handoverFile)
	draft := file + ".draft"
	// The sender runs as another user, whatever this one's umask is, and must not see half of the list.
	if err := errors.Join(os.WriteFile(draft, encoded, 0o644), os.Chmod(draft, 0o644)); err != nil {
		return fmt.Errorf("listing the artifacts to send: %w", err)
	}
	if err := os.Rename(draft, file); err != nil {
		return fmt.Errorf("listing the artifacts to send: %w", err)
	}
	return nil
}

// awaitHandover waits until the step's runner has said what to send.
func (s *Session) awaitHandover(ctx context.Context) (map[string]protocol.Blob, error) {
	for {
		file, err := os.OpenInRoot(s.workDir, handoverFile)
		if err == nil {
			return readHandover(file)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, errHandover
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(handoverPollInterval):
		}
	}
}

func readHandover(file *os.File) (map[string]protocol.Blob, error) {
	defer file.Close()
	var blobs map[string]protocol.Blob
	if json.NewDecoder(io.LimitReader(file, maxHandover)).Decode(&blobs) != nil {
		return nil, errHandover
	}
	return blobs, nil
}

// runSender is the sender's whole job. It returns the exit code.
func (s *Session) runSender(job Options) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	verdict := s.sendStored(ctx, job.SendDir)
	switch {
	case verdict == nil:
		return 0, job.report(Result{EndCause: EndedByItself})
	case ctx.Err() != nil:
		return exitStopped, job.report(Result{EndCause: EndedByStop})
	}
	err := job.report(Result{Failure: verdict, EndCause: EndedByItself})
	return exitRunnerFailed, errors.Join(errors.New(verdict.Message), err)
}

// sendStored sends the artifacts that the plan lists, or else those that the step hands over. It returns
// nil if all have arrived.
func (s *Session) sendStored(ctx context.Context, scratch string) *Failure {
	blobs := s.BlobsToSend
	if blobs == nil {
		var err error
		blobs, err = s.awaitHandover(ctx)
		if err != nil {
			return newVerdict(true, reasonOutputInvalid, err)
		}
	}
	var result Result
	for _, source := range s.Outputs {
		if blob, found := blobs[source.Name]; found && source.To != nil && result.Failure == nil {
			result.fail(source, s.sendBlob(ctx, source, blob, scratch))
		}
	}
	return result.Failure
}

func (s *Session) sendBlob(ctx context.Context, source Output, blob protocol.Blob, scratch string) error {
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return fmt.Errorf("making a folder to unpack it in: %w", err)
	}
	defer os.RemoveAll(dir) // What is left goes with the pod.
	// A file keeps its name in an archive, and under a key that ends in a slash.
	name := filepath.Base(source.Path)
	if name == "." || !filepath.IsLocal(name) {
		name = source.Name
	}
	path := filepath.Join(dir, name)
	err = s.Gateway.Get(ctx, blob, func(r io.Reader) error { return archive.Unpack(r, path, archive.Options{}) })
	if err != nil {
		return fmt.Errorf("fetching it from the gateway: %w", err)
	}
	return s.outside.Send(ctx, source.To.Spec, s.secretDir(source.To), path, scratch)
}
