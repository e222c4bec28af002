package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"unicode/utf8"

	"cel.dev/cel-go/common/types/ref"
	"golang.org/x/text/encoding/htmlindex"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/storage/archive"
)

const (
	maxResponse = 64 << 20
	// smallBody is how much of a body is kept without waiting for a turn.
	smallBody = 256 << 10
	// startSize is how much is kept of a body that nothing reads, for a message.
	startSize = 16 << 10
)

// tooLarge is a response over a limit.
type tooLarge string

func (t tooLarge) Error() string { return "the response is over the limit of " + string(t) }

// wants is what a task reads of a response's body.
type wants struct{ body, json, file bool }

func isBodyArtifact(output v1alpha1.Output) bool {
	return output.Value == nil && output.Type == v1alpha1.TypeArtifact
}

func wanted(task *v1alpha1.Task) wants {
	reads := httpcall.AgentReads(task.HTTP, task.Outputs)
	stored := slices.ContainsFunc(task.Outputs, func(output v1alpha1.Output) bool {
		return output.Value == nil && output.Name == outputs.Body && !isBodyArtifact(output)
	})
	json := reads.MayRead("response", "json")
	return wants{json: json, body: json || stored || reads.MayRead("response", "body"), file: slices.ContainsFunc(task.Outputs, isBodyArtifact)}
}

// readBody reads a response to its end, into file too if that is set. It keeps only the start of a body
// that nothing reads, and calls await before it keeps a large one.
func readBody(response *http.Response, w wants, file io.Writer, await func() error) ([]byte, error) {
	limit, over := int64(maxResponse), tooLarge("64 MiB: keep it as an output of type artifact, and do not read it in an expression")
	var source io.Reader = response.Body
	if file != nil {
		if source = io.TeeReader(source, file); !w.body {
			limit, over = archive.MaxSize, "256 GiB"
		}
	}
	if response.ContentLength > limit && response.Body != http.NoBody {
		return nil, over
	}
	rest, keep := &io.LimitedReader{R: source, N: limit + 1}, int64(startSize)
	if w.body {
		keep = smallBody
	}
	kept, err := io.ReadAll(io.LimitReader(rest, keep))
	if len(kept) == smallBody && err == nil {
		if err = await(); err == nil {
			kept, err = io.ReadAll(io.MultiReader(bytes.NewReader(kept), rest))
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, rest)
	}
	switch {
	case rest.N == 0:
		return nil, over
	case err != nil:
		return nil, fmt.Errorf("reading the response: %w", err)
	case w.json && len(kept) > expr.MaxValueSize:
		return nil, tooLarge("16 MiB for response.json")
	}
	return kept, nil
}

// asText converts a body that is not UTF-8 from the charset that its header names, if it names one.
func asText(body []byte, header http.Header) []byte {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // without a charset, the body stays as it is
	encoding, err := htmlindex.Get(parameters["charset"])
	if err != nil || utf8.Valid(body) {
		return body
	}
	if name, _ := htmlindex.Name(encoding); name != "utf-8" {
		if converted, err := encoding.NewDecoder().Bytes(body); err == nil {
			return converted
		}
	}
	return body
}

var errNoShelf = errors.New("an artifact needs the task to have a shelf")

// keep stores a response's body for each output that is to be an artifact of it.
func (a *attempt) keep(file *os.File, header http.Header) (map[string]ref.Val, error) {
	kept := map[string]ref.Val{}
	for _, output := range a.task.Outputs {
		if !isBodyArtifact(output) {
			continue
		}
		if a.task.Storage == nil {
			return nil, errNoShelf
		}
		var size int64
		blob, err := a.gateway.Put(a.lasting, a.place(), output.Retain, func(w io.Writer) (err error) {
			size, err = archive.PackAndMeasure(w, file.Name())
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", output.Name, err)
		}
		name := a.hidden.inOutputs.MaskString(fileName(header, a.task.HTTP.URL))
		kept[output.Name] = expr.NewArtifact(v1alpha1.Artifact{Blob: new(v1alpha1.Blob(blob)), Name: name, Size: &size})
	}
	return kept, nil
}
