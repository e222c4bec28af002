package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/archive"
)

// maxInline is the size of the largest text that travels in a report.
const maxInline = 64 << 10

// deliver hands the gateway the artifacts, and the texts that are large. Only a command that has
// succeeded gets its artifacts sent to their locations, and here only to those without a Secret.
// checkpoint is called after each output that the gateway has taken.
func (s *Session) deliver(ctx context.Context, result *Result, succeeded bool, checkpoint func(Result) error) {
	result.Refs = map[string]OutputRef{}
	for _, source := range s.Outputs {
		var err error
		if source.Type == TypeArtifact {
			err = s.deliverArtifact(ctx, result, source)
		} else if len(result.Texts[source.Name]) > maxInline && !s.Gateway.NoGateway {
			err = s.deliverText(ctx, result, source)
		}
		result.fail(source, err)
		if _, stored := result.Refs[source.Name]; stored {
			result.fail(source, checkpoint(*result))
		}
	}
	for _, source := range s.Outputs {
		_, exists := result.Refs[source.Name]
		if exists && source.To != nil && !source.NeedsSender() && succeeded && result.Failure == nil {
			err := s.outside.Send(ctx, source.To.Spec, "", expand(source.Path), filepath.Join(s.workDir, scratchDir))
			result.fail(source, err)
		}
	}
}

// fail notes the first output that could not be delivered.
func (r *Result) fail(source Output, err error) {
	if err == nil || r.Failure != nil {
		return
	}
	err = fmt.Errorf("output %s: %w", source.Name, err)
	if r.Failure = newVerdict(false, reasonTransferFailed, err); errors.Is(err, archive.ErrRefused) || errors.Is(err, fs.ErrPermission) {
		r.Failure = newVerdict(true, reasonOutputInvalid, err)
	}
}

func (s *Session) deliverArtifact(ctx context.Context, result *Result, source Output) error {
	path := expand(source.Path)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var size int64
	blob, err := s.put(ctx, source.Retain, func(w io.Writer) (err error) {
		size, err = archive.PackAndMeasure(w, path)
		return err
	})
	if err != nil {
		return err
	}
	ref := OutputRef{Blob: blob, IsDir: info.IsDir(), UnpackedSize: &size}
	if name := filepath.Base(path); name != source.Name && name != "." && filepath.IsLocal(name) {
		ref.Name = name
	}
	result.Refs[source.Name] = ref
	return nil
}

// deliverText checks a text against its type, since nothing may ever load it.
func (s *Session) deliverText(ctx context.Context, result *Result, source Output) error {
	text, typ := result.Texts[source.Name], cmp.Or(source.Type, typeString)
	delete(result.Texts, source.Name)
	if typ != typeString {
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(text))
		if text = compact.String(); err == nil && len(text) <= maxInline {
			result.Texts[source.Name] = text
			return nil
		}
		if err != nil || text[0] != map[string]byte{"array": '[', "object": '{'}[typ] {
			result.refuse(OutputProblem{Output: source.Name, Detail: "it is not JSON of type " + typ})
			return nil //nolint:nilerr // the result reports it
		}
	}
	blob, err := s.put(ctx, false, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err == nil {
		result.Refs[source.Name] = OutputRef{Blob: blob}
	}
	return err
}

// put gives up at once after an outage that has outlasted the patience of an earlier transfer.
func (s *Session) put(ctx context.Context, retain bool, write func(io.Writer) error) (protocol.Blob, error) {
	blob, err := s.Gateway.Put(ctx, s.StorageScope, retain, write)
	if gatewayclient.IsUnavailable(err) {
		s.Gateway.RetryTimeout = 0
	}
	return blob, err
}

// FitResult returns a result that arrives whole from a pod of so many containers, even if more have been
// injected: the result itself, or else one that says where the gateway has it.
func (s *Session) FitResult(ctx context.Context, result Result, containers int) Result {
	whole, limit := result.Encode(), ResultSizeLimit(containers)
	if len(whole) <= ResultSizeLimit(containers+injected) {
		return result
	}
	if s.Gateway.NoGateway {
		return result.unaided(limit)
	}
	if len(whole) <= limit { // it most likely arrives as it is, so an outage is not waited out
		s.Gateway.RetryTimeout = 0
	}
	blob, err := s.Gateway.PutBytes(ctx, s.StorageScope, whole)
	if err == nil {
		return Result{ResultBlob: &blob, EndCause: result.EndCause}
	}
	if len(whole) > limit {
		result.Failure = cmp.Or(result.Failure, newVerdict(false, reasonTransferFailed, fmt.Errorf("outputs: %w", err)))
	}
	return result.fitted(limit)
}
