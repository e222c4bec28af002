package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// The decoder allocates the window that a frame asks for. The zstd command
	// stays within 8 MiB up to level 19.
	maxWindow = 32 << 20

	// Headers and padding count towards no size, but take time to expand.
	baseOverhead  = 16 << 20
	entryOverhead = 2 * maxName
)

var (
	gzipMagic = []byte{0x1f, 0x8b}

	errOverhead = errors.New("it holds far more headers or padding than entries")
)

// source remembers the failure of the caller's reader, which the layers above
// would report as damage to the archive.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// A decompressor returns the tar within r.
type decompressor func(r *bufio.Reader) (io.ReadCloser, error)

// readStream gives the entries of r to use. It then reads r to its end, where a
// reader that checks a hash reports a mismatch.
func readStream(r io.Reader, open decompressor, use func(*tarStream) error) (err error) {
	src := &source{Reader: r}
	defer func() {
		if src.err != nil {
			err = fmt.Errorf("reading the archive: %w", src.err)
		}
	}()
	raw := bufio.NewReaderSize(src, bufferSize)
	plain, err := open(raw)
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	meter := &meter{Reader: plain, left: baseOverhead}
	if err := use(&tarStream{tar: tar.NewReader(meter), meter: meter}); err != nil {
		return err
	}
	for _, meter.Reader = range []io.Reader{plain, raw} {
		if _, err := io.Copy(io.Discard, meter); err != nil && !isPadding(err) {
			return damaged(err)
		}
	}
	return nil
}

// isPadding says whether a compressed stream ended well but something else
// followed it, such as the zeros with which bsdtar pads what it writes to a pipe.
func isPadding(err error) bool {
	return errors.Is(err, zstd.ErrMagicMismatch) || errors.Is(err, bzip2.StructuralError("bad magic value in continuation file"))
}

func damaged(err error) error {
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return refuse("the archive's zstd window passes the limit of %d MiB; compress it without --long or --ultra", maxWindow>>20)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return refuse("the archive is cut short")
	default:
		return refuse("the archive is damaged or in another format: %w", err)
	}
}

func openZstd(r *bufio.Reader) (io.ReadCloser, error) {
	// With more concurrency, a goroutine would read ahead, and a refusal would
	// have to wait for that read.
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

func openByMagic(r *bufio.Reader) (io.ReadCloser, error) {
	head, err := r.Peek(10)
	if err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		first, err := gzip.NewReader(r)
		if err != nil {
			return nil, err
		}
		first.Multistream(false)
		return io.NopCloser(&gzipMembers{member: first, raw: r}), nil
	// The second is a skippable frame, with which pzstd starts.
	case string(head[:4]) == "\x28\xb5\x2f\xfd", head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18":
		return openZstd(r)
	// A plain tar starts with a name, which may well start with BZh.
	case string(head[:3]) == "BZh" && string(head[4:]) == "1AY&SY":
		return io.NopCloser(bzip2.NewReader(r)), nil
	default:
		return io.NopCloser(r), nil
	}
}

// gzipMembers reads gzip members until something else follows. Package gzip
// would report a few bytes of padding as a stream that is cut short.
type gzipMembers struct {
	member *gzip.Reader
	raw    *bufio.Reader
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	for {
		n, err := g.member.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if next, _ := g.raw.Peek(len(gzipMagic)); !bytes.Equal(next, gzipMagic) {
			return 0, io.EOF
		}
		if err := g.member.Reset(g.raw); err != nil {
			return 0, err
		}
		g.member.Multistream(false)
	}
}

// meter bounds the expanded bytes that are not the content of a file, and
// notes whether a read was left wanting.
type meter struct {
	io.Reader
	left      int64
	inContent bool
	ranOut    bool
}

func (m *meter) Read(p []byte) (int, error) {
	if m.left < 0 {
		return 0, errOverhead
	}
	n, err := m.Reader.Read(p)
	if !m.inContent {
		m.left -= int64(n)
	}
	m.ranOut = m.ranOut || err == io.EOF && n < len(p)
	return n, err
}

// tarStream is a tar.Reader whose errors are refusals.
type tarStream struct {
	tar   *tar.Reader
	meter *meter
}

// next returns nil after the last entry.
func (t *tarStream) next() (*tar.Header, error) {
	t.meter.inContent = false
	t.meter.left += entryOverhead
	header, err := t.tar.Next()
	// Package tar also gives EOF for a stream that stops between two entries.
	if errors.Is(err, io.EOF) && !t.meter.ranOut {
		return nil, nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	t.meter.inContent = true
	return header, nil
}

func (t *tarStream) Read(p []byte) (int, error) {
	n, err := t.tar.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}
