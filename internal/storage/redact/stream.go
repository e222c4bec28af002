package redact

import (
	"bytes"
	"io"
)

// chunkSize is the least that a Writer masks at once.
const chunkSize = 256 << 10

// Writer masks a stream of any size on its way to another writer.
//
// A stream with a zero byte in it is taken for a binary file from there on. Its masks are as long as what they
// replace, so that its offsets stay right, and it is not searched for escapes, which would be slow.
type Writer struct {
	redactor *Redactor
	to       io.Writer
	pending  []byte
	// holdBack is how much stays pending, since it may be the start of a secret.
	holdBack int
	binary   bool
}

// NewWriter returns a Writer for the secrets that have been added so far. It must be flushed.
func (r *Redactor) NewWriter(to io.Writer) *Writer {
	return &Writer{redactor: r, to: to, holdBack: r.longestSpelling()}
}

// Write implements io.Writer.
func (w *Writer) Write(data []byte) (int, error) {
	if w.holdBack == 0 {
		return w.to.Write(data)
	}
	w.pending = append(w.pending, data...)
	if len(w.pending) < chunkSize+2*w.holdBack {
		return len(data), nil
	}
	cut := len(w.pending) - w.holdBack
	// A cut within a run of backslashes would change how the rest is read.
	if beforeRun := len(bytes.TrimRight(w.pending[:cut], `\`)); beforeRun > 0 {
		cut = beforeRun
	}
	return len(data), w.passOn(cut)
}

// Flush ends the stream.
func (w *Writer) Flush() error { return w.passOn(len(w.pending)) }

func (w *Writer) passOn(cut int) error {
	w.binary = w.binary || bytes.IndexByte(w.pending, 0) >= 0
	layers := maxLayers
	if w.binary {
		layers = 0
	}
	masked, taken := maskUpTo(w.pending, w.redactor.spansBeneath(w.pending, layers), cut, w.binary)
	_, err := w.to.Write(masked)
	w.pending = append(w.pending[:0], w.pending[taken:]...)
	return err
}
