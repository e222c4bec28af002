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
	// maxZstdWindow bounds memory, because the decoder allocates whatever window a frame asks for. The zstd command
	// stays within 8 MiB up to level 19.
	maxZstdWindow = 32 << 20

	// Headers and padding do not count towards the size limit, but take time to decompress. So an archive may have
	// baseOverhead bytes of them, and entryOverhead more for each entry.
	baseOverhead  = 16 << 20
	entryOverhead = 2 * maxPathBytes
)

var (
	gzipMagic = []byte{0x1f, 0x8b}

	errOverhead = errors.New("it holds far more headers or padding than entries")
)

// errorRecorder remembers an error from the caller's reader. The decompressor and package tar would make that error
// look like damage to the archive, although a retry may fix it.
type errorRecorder struct {
	io.Reader
	err error
}

func (s *errorRecorder) Read(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		s.err = err
	}
	return n, err
}

// A decompressor returns a reader for the uncompressed tar in r.
type decompressor func(r *bufio.Reader) (io.ReadCloser, error)

// readTarStream calls use with the tar in r. It then reads r to its end, because a reader that verifies a hash
// reports a mismatch only there.
func readTarStream(r io.Reader, open decompressor, use func(*tarStream) error) (err error) {
	src := &errorRecorder{Reader: r}
	defer func() {
		if src.err != nil {
			err = fmt.Errorf("reading the archive: %w", src.err)
		}
	}()
	raw := bufio.NewReaderSize(src, bufferSize)
	decompressed, err := open(raw)
	if err != nil {
		return damagedError(err)
	}
	defer decompressed.Close()
	limiter := &overheadLimiter{Reader: decompressed, remaining: baseOverhead}
	if err := use(&tarStream{tar: tar.NewReader(limiter), limiter: limiter}); err != nil {
		return err
	}
	for _, rest := range []io.Reader{decompressed, raw} {
		limiter.Reader = rest
		if _, err := io.Copy(io.Discard, limiter); err != nil && !isTrailingPadding(err) {
			return damagedError(err)
		}
	}
	return nil
}

// isTrailingPadding reports whether err only means that a complete compressed stream was followed by other bytes.
// For example, bsdtar pads its output with zeros when it writes to a pipe.
func isTrailingPadding(err error) bool {
	return errors.Is(err, zstd.ErrMagicMismatch) ||
		errors.Is(err, bzip2.StructuralError("bad magic value in continuation file"))
}

// damagedError turns an error from decoding an archive into a refusal.
func damagedError(err error) error {
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return refusalf("the archive's zstd window passes the limit of %d MiB; compress it without --long or --ultra",
			maxZstdWindow>>20)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return refusalf("the archive is cut short")
	default:
		return refusalf("the archive is damaged or in another format: %w", err)
	}
}

func openZstd(r *bufio.Reader) (io.ReadCloser, error) {
	// With more concurrency, a goroutine would read ahead, and returning a refusal would have to wait for that read.
	decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}

// openByMagic is the decompressor for a tar from another program. It tells the compression from the first bytes.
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
	// A zstd stream starts with an ordinary frame or, if pzstd wrote it, with a skippable one.
	case string(head[:4]) == "\x28\xb5\x2f\xfd", head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18":
		return openZstd(r)
	// An uncompressed tar starts with a file name, which could begin with "BZh". So the block's magic is checked too.
	case string(head[:3]) == "BZh" && string(head[4:]) == "1AY&SY":
		return io.NopCloser(bzip2.NewReader(r)), nil
	default:
		return io.NopCloser(r), nil
	}
}

// gzipMembers reads consecutive gzip members, and stops at anything else. Package gzip can read several members
// itself, but would report a few bytes of padding after them as a truncated stream.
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

// overheadLimiter limits the number of decompressed bytes that are not the content of a file.
type overheadLimiter struct {
	io.Reader
	remaining int64
	// inContent is true while a file's content is being read.
	inContent bool
	// hitEOF is true if the stream ended before a read had all the bytes that it asked for.
	hitEOF bool
}

func (l *overheadLimiter) Read(p []byte) (int, error) {
	if l.remaining < 0 {
		return 0, errOverhead
	}
	n, err := l.Reader.Read(p)
	if !l.inContent {
		l.remaining -= int64(n)
	}
	l.hitEOF = l.hitEOF || err == io.EOF && n < len(p)
	return n, err
}

// tarStream wraps a tar.Reader, and turns its errors into refusals.
type tarStream struct {
	tar     *tar.Reader
	limiter *overheadLimiter
}

// next returns the header of the next entry, or nil after the last one.
func (t *tarStream) next() (*tar.Header, error) {
	t.limiter.inContent = false
	t.limiter.remaining += entryOverhead
	header, err := t.tar.Next()
	// Package tar also returns EOF for a stream that is cut off between two entries. hitEOF tells the two apart.
	if errors.Is(err, io.EOF) && !t.limiter.hitEOF {
		return nil, nil
	}
	if err != nil {
		return nil, damagedError(err)
	}
	t.limiter.inContent = true
	return header, nil
}

func (t *tarStream) Read(p []byte) (int, error) {
	n, err := t.tar.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damagedError(err)
	}
	return n, err
}
