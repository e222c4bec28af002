package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/storage/archive"
)

// The step's own runner writes every input, so that the files belong to the step's user and keep their
// modes. For those that it cannot fetch itself, the init container leaves an archive.

// parallelParts bounds the downloads of one input, each of which has buffers of its own.
const parallelParts = 4

// absentError is an input that does not exist.
type absentError struct{ error }

func (e absentError) Unwrap() error { return e.error }

// The reasons of verdicts, as in the API.
const (
	reasonInputMissing   = "InputMissing"
	reasonInputInvalid   = "InputInvalid"
	reasonOutputInvalid  = "OutputInvalid"
	reasonTransferFailed = "TransferFailed"
)

func inputVerdict(err error) *Failure {
	switch {
	case errors.As(err, new(absentError)):
		return newVerdict(true, reasonInputMissing, err)
	case errors.Is(err, archive.ErrRefused), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return newVerdict(true, reasonInputInvalid, err)
	}
	return newVerdict(false, reasonTransferFailed, err)
}

func (in *Input) failure(err error) error {
	if !in.Optional && errors.As(err, new(absentError)) {
		err = fmt.Errorf("%w; make the input optional if that is expected", err)
	}
	return fmt.Errorf("input %s: %w", in.Name, err)
}

func (s *Session) staged(input *Input) string {
	return filepath.Join(s.workDir, scratchDir, input.Name+".staged")
}

// stageInputs is the init container's part: it fetches what is Staged, and makes what is to be mounted.
func (s *Session) stageInputs(ctx context.Context) error {
	if err := s.loadInputs(ctx); err != nil {
		return err
	}
	for i := range s.Inputs {
		input, err := &s.Inputs[i], error(nil)
		if input.IsStaged() {
			err = s.stage(ctx, input)
		}
		if err == nil && input.Mounted {
			err = makeShared(filepath.Join(s.workDir, MountsDir, input.Name), input.IsDir)
		}
		if err != nil && (!input.Optional || !errors.As(err, new(absentError))) {
			return input.failure(err)
		}
	}
	return nil
}

func (s *Session) stage(ctx context.Context, input *Input) error {
	scratch, err := os.MkdirTemp(filepath.Join(s.workDir, scratchDir), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) // what is left goes with the pod
	content := filepath.Join(scratch, "content")
	if err := s.write(ctx, input, content, archive.Options{}); err != nil {
		return err
	}
	if content, err = within(content, input.SubPath); err != nil {
		return err
	}
	info, err := os.Stat(content)
	if err != nil {
		return err
	}
	input.IsDir = info.IsDir()
	file, err := os.Create(s.staged(input))
	if err != nil {
		return err
	}
	return errors.Join(archive.Pack(file, content), file.Chmod(0o644), file.Close())
}

// within returns a path in a folder. It follows no link out of the folder, where there are Secrets.
func within(folder, subPath string) (string, error) {
	if subPath == "" {
		return folder, nil
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", absentError{fmt.Errorf("it is a file, so it has no %q", subPath)}
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if _, err := root.Stat(subPath); errors.Is(err, fs.ErrNotExist) {
		return "", absentError{fmt.Errorf("it has no %q", subPath)}
	} else if err != nil {
		return "", fmt.Errorf("%w: subPath: %w", archive.ErrRefused, err)
	}
	return folder + "/" + subPath, nil
}

// placeInputs is a step's part. Each of placements is NAME=PATH.
func (s *Session) placeInputs(ctx context.Context, placements []string) error {
	if len(placements) == 0 {
		return nil
	}
	if err := s.loadInputs(ctx); err != nil {
		return err
	}
	for _, placement := range placements {
		name, path, _ := strings.Cut(placement, "=")
		input := &s.Inputs[slices.IndexFunc(s.Inputs, func(input Input) bool { return input.Name == name })]
		err := s.place(ctx, input, expand(path))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			err = fmt.Errorf("%w; choose a path that the step's user can write", err)
		}
		// A mount, or the entries that did arrive, would pass for the input.
		traces := input.Mounted || len(input.Parts) > 1 && !input.IsStaged()
		if err != nil && (!input.Optional || traces || !errors.As(err, new(absentError))) {
			return input.failure(err)
		}
	}
	return nil
}

func (s *Session) place(ctx context.Context, input *Input, target string) error {
	if input.Mounted {
		// Git trusts only a folder of the user's own. Only root may do this, and others can do without.
		_ = os.Chown(target, os.Geteuid(), os.Getegid())
	}
	options := archive.Options{Mode: input.Mode}
	if !input.IsStaged() {
		return s.write(ctx, input, target, options)
	}
	file, err := os.Open(s.staged(input))
	if err != nil {
		return absentError{err}
	}
	defer file.Close()
	return archive.Unpack(file, target, options)
}

// write fetches the parts of an input, and puts them at target.
func (s *Session) write(ctx context.Context, input *Input, target string, options archive.Options) error {
	if len(input.Parts) == 1 && input.Parts[0].Entry == "" {
		return s.writePart(ctx, input.Parts[0], target, options)
	}
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for _, part := range input.Parts {
		group.Go(func() error {
			if err := s.writePart(ctx, part, filepath.Join(target, part.Entry), options); err != nil {
				return fmt.Errorf("entry %s: %w", part.Entry, err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *Session) writePart(ctx context.Context, part Part, target string, options archive.Options) (err error) {
	switch {
	case part.Artifact != nil:
		err = s.Gateway.Get(ctx, *part.Artifact, func(r io.Reader) error { return archive.Unpack(r, target, options) })
	case part.Value != nil:
		err = s.Gateway.Get(ctx, *part.Value, func(r io.Reader) error { return archive.WriteFile(r, target, options) })
	case part.Location != nil:
		if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
			err = s.outside.Fetch(ctx, part.Location.Spec, s.secretDir(part.Location), target)
		}
		if s.outside.IsNotFound(err) {
			return absentError{err}
		}
	default:
		err = archive.WriteFile(strings.NewReader(part.Text), target, options)
	}
	if gatewayclient.IsNotFound(err) {
		return absentError{err}
	}
	return err
}
