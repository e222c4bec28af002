package logarchive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// HeadSize is how much is kept of the start of a log that is longer than HeadSize and TailSize together.
	HeadSize = 2 << 20
	// TailSize is how much is kept of the end of such a log.
	TailSize = 8 << 20

	// lineSlack is how much may be given up so that a cut falls between two lines.
	lineSlack = 64 << 10
	// chunkSize is how much is read between two moves of the tail.
	chunkSize = 1 << 20
)

// readExcerpt reads a log to its end, and returns it with its middle left out if it is too long.
// After an error it returns what it had read.
func readExcerpt(log io.Reader) ([]byte, error) {
	var (
		buffer  bytes.Buffer
		dropped int
		err     error
	)
	for err == nil {
		_, err = io.CopyN(&buffer, log, chunkSize)
		if excess := buffer.Len() - HeadSize - TailSize; excess > 0 {
			text := buffer.Bytes()
			copy(text[HeadSize:], text[HeadSize+excess:])
			buffer.Truncate(HeadSize + TailSize)
			dropped += excess
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	text := buffer.Bytes()
	if dropped == 0 {
		return text, err
	}
	head, tail := headOf(text), tailOf(text)
	gap := fmt.Sprintf("%s: %d bytes]\n", protocol.LogGapPrefix, dropped+len(text)-len(head)-len(tail))
	return join(head, gap, tail), err
}

// merge returns what to store, given the archived text and a later reading of the same container's log.
// If the reading begins otherwise, the kubelet has rotated the log, and only the archive has its start.
func merge(archived, reading []byte) []byte {
	if bytes.HasPrefix(archived, reading) {
		return archived
	}
	head := headOf(archived)
	if !bytes.HasPrefix(reading, head[:min(len(head), HeadSize-lineSlack)]) {
		return join(head, protocol.LogGapPrefix+", since the node no longer had it]\n", tailOf(reading))
	}
	if len(reading) < len(archived) && !bytes.Contains(reading, []byte(protocol.LogGapPrefix)) {
		return archived
	}
	return reading
}

// headOf returns the start of a text, up to its first gap and to no more than HeadSize.
func headOf(text []byte) []byte {
	head, _, cut := bytes.Cut(text[:min(len(text), HeadSize)], []byte("\n"+protocol.LogGapPrefix))
	if cut {
		return text[:len(head)+1]
	}
	if end := bytes.LastIndexByte(head, '\n') + 1; len(head) == HeadSize && end > HeadSize-lineSlack {
		return head[:end]
	}
	return head
}

// tailOf returns the end of a text, of no more than TailSize.
func tailOf(text []byte) []byte {
	if len(text) <= TailSize {
		return text
	}
	tail := text[len(text)-TailSize:]
	return tail[bytes.IndexByte(tail[:lineSlack], '\n')+1:]
}

// join puts a gap's line between a head and a tail.
func join(head []byte, gap string, tail []byte) []byte {
	if !bytes.HasSuffix(head, []byte("\n")) {
		gap = "\n" + gap
	}
	return slices.Concat(head, []byte(gap), tail)
}

// withoutNotice removes the error that a kubelet has put at the end of a log, and reports whether there was one.
func withoutNotice(text []byte) ([]byte, bool) {
	const longestStart = 100
	lastLine := bytes.LastIndexByte(text, '\n') + 1
	if protocol.IsKubeletError(string(text[lastLine:min(len(text), lastLine+longestStart)])) {
		return text[:lastLine], true
	}
	return text, false
}
