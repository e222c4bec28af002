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

// maxInlineText is the size of the largest text output that is kept in the result. A larger one is uploaded.
const maxInlineText = 64 << 10

// uploadOutputs uploads the artifacts and the large texts to the gateway, and records them in result. It calls
// writeSoFar after each upload.
//
// If the command has succeeded, it then sends artifacts to the locations that have no Secret. Locations with a Secret
// are left to the sender's container.
func (s *Session) uploadOutputs(ctx context.Context, result *Result, succeeded bool, writeSoFar func(Result) error) {
	result.Refs = map[string]OutputRef{}
	for _, output := range s.Outputs {
		var err error
		if output.Type == TypeArtifact {
			err = s.uploadArtifact(ctx, result, output)
		} else if len(result.Texts[output.Name]) > maxInlineText && !s.Gateway.NoGateway {
			err = s.uploadText(ctx, result, output)
		}
		result.noteTransferError(output, err)
		if _, uploaded := result.Refs[output.Name]; uploaded {
			result.noteTransferError(output, writeSoFar(*result))
		}
	}
	if !succeeded {
		return
	}
	scratch := filepath.Join(s.sharedDir, scratchDir)
	for _, output := range s.Outputs {
		_, exists := result.Refs[output.Name]
		if exists && output.To != nil && !output.NeedsSender() && result.Failure == nil {
			err := s.locations.Send(ctx, output.To.Spec, "", s.expandPath(output.Path), scratch)
			result.noteTransferError(output, err)
		}
	}
}

// noteTransferError makes err the result's Failure, unless err is nil or the result already has one.
func (r *Result) noteTransferError(output Output, err error) {
	if err == nil || r.Failure != nil {
		return
	}
	err = fmt.Errorf("output %s: %w", output.Name, err)
	if errors.Is(err, archive.ErrRefused) || isDeniedByFileMode(err) {
		r.Failure = stepFailure(reasonOutputInvalid, err)
	} else {
		r.Failure = transferFailure(err)
	}
}

// uploadArtifact skips an artifact that does not exist. The manager knows whether the output is optional.
func (s *Session) uploadArtifact(ctx context.Context, result *Result, output Output) error {
	path := s.expandPath(output.Path)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var size int64
	blob, err := s.put(ctx, output.Retain, func(w io.Writer) (err error) {
		size, err = archive.PackAndMeasure(w, path)
		return err
	})
	if err != nil {
		return err
	}
	ref := OutputRef{Blob: blob, IsDir: info.IsDir(), UnpackedSize: &size}
	if name := filepath.Base(path); name != output.Name && name != "." && filepath.IsLocal(name) {
		ref.Name = name
	}
	result.Refs[output.Name] = ref
	return nil
}

// uploadText moves a large text from the result to the gateway. It checks the text against the output's type here,
// because the manager may never download it.
func (s *Session) uploadText(ctx context.Context, result *Result, output Output) error {
	text := result.Texts[output.Name]
	delete(result.Texts, output.Name)
	if outputType := cmp.Or(output.Type, typeString); outputType != typeString {
		var compact bytes.Buffer
		isJSON := json.Compact(&compact, []byte(text)) == nil
		text = compact.String()
		if isJSON && len(text) <= maxInlineText {
			result.Texts[output.Name] = text // It was large only because of white space.
			return nil
		}
		// Only an array or an object can be this large.
		hasType := isJSON && (outputType == "array" && text[0] == '[' || outputType == "object" && text[0] == '{')
		if !hasType {
			result.noteProblem(OutputProblem{Output: output.Name, Detail: "it is not JSON of type " + outputType})
			return nil
		}
	}
	blob, err := s.put(ctx, false, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err == nil {
		result.Refs[output.Name] = OutputRef{Blob: blob}
	}
	return err
}

// put uploads a blob. Once one upload has used up its retries on an unavailable gateway, later ones are not retried.
func (s *Session) put(ctx context.Context, retain bool, write func(io.Writer) error) (protocol.Blob, error) {
	blob, err := s.Gateway.Put(ctx, s.StorageScope, retain, write)
	if gatewayclient.IsUnavailable(err) {
		s.Gateway.RetryTimeout = 0
	}
	return blob, err
}
