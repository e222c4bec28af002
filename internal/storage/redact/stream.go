package redact

import (
	"bytes"
	"io"
)

// chunkSize is the number of bytes that a Writer collects before it masks them and passes them on.
const chunkSize = 256 << 10

// Writer masks a stream of any size on its way to another writer.
//
// From its first zero byte on, a stream is treated as a binary file. Masks are then as long as the secrets that they
// replace, so that offsets in the file stay valid. Escapes are not decoded, because that would be slow.
type Writer struct {
	redactor    *Redactor
	destination io.Writer
	pending     []byte
	// holdBack is the number of bytes that stay in pending after a write, because they may be the start of a secret.
	holdBack int
	isBinary bool
}

// NewWriter returns a Writer for the secrets that have been added so far. The caller must call Flush at the end.
func (r *Redactor) NewWriter(destination io.Writer) *Writer {
	return &Writer{redactor: r, destination: destination, holdBack: r.maxEscapedLength()}
}

// Write implements io.Writer.
func (w *Writer) Write(data []byte) (int, error) {
	if w.holdBack == 0 {
		return w.destination.Write(data)
	}
	w.pending = append(w.pending, data...)
	if len(w.pending) < chunkSize+2*w.holdBack {
		return len(data), nil
	}
	cut := len(w.pending) - w.holdBack
	// Cutting inside a run of backslashes would change which of the remaining ones start an escape.
	if beforeRun := len(bytes.TrimRight(w.pending[:cut], `\`)); beforeRun > 0 {
		cut = beforeRun
	}
	return len(data), w.maskAndWrite(cut)
}

// Flush masks and writes the bytes that are still pending. Call it at the end of the stream.
func (w *Writer) Flush() error { return w.maskAndWrite(len(w.pending)) }

// maskAndWrite masks the pending bytes up to cut, and writes them to the destination.
func (w *Writer) maskAndWrite(cut int) error {
	w.isBinary = w.isBinary || bytes.IndexByte(w.pending, 0) >= 0
	layers := maxEscapeLayers
	if w.isBinary {
		layers = 0
	}
	masked, taken := maskUpTo(w.pending, w.redactor.findEscapedSpans(w.pending, layers), cut, w.isBinary)
	_, err := w.destination.Write(masked)
	w.pending = append(w.pending[:0], w.pending[taken:]...)
	return err
}
