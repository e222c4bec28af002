package archive

import (
	"archive/tar"
	"bufio"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// In Windlass's own format the first entry stands for the path itself, under a
// fixed name, so that the path's own name does not reach the hash.
const (
	ownFile   = "file"
	ownFolder = "./"
)

// Pack writes the regular file or the folder at path as a tar, compressed with
// zstd. The bytes depend only on the content, the permission bits and the names
// within. A symlink at path is followed, and those within are kept as links.
// Sockets, FIFOs and devices within are left out.
//
// Only a missing path gives fs.ErrNotExist, and nothing is written then. What
// was written before any other error is not a complete archive.
func Pack(w io.Writer, path string) error {
	_, err := PackAndMeasure(w, path)
	return err
}

// PackAndMeasure is like Pack, and also returns the number of bytes in the regular files that it has packed.
func PackAndMeasure(w io.Writer, path string) (size int64, err error) {
	info, err := inspect(path)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	// Each of these changes the bytes, and with them every cache key.
	encoder, err := zstd.NewWriter(buffered,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<20),
		zstd.WithEncoderConcurrency(2),
		zstd.WithEncoderCRC(false))
	if err != nil {
		return 0, err
	}
	// Unlike Close, this waits for the encoder's writes without ending the frame.
	defer encoder.Reset(io.Discard)

	out := tarWriter{Writer: tar.NewWriter(encoder)}
	if info.IsDir() {
		if _, err := out.start(ownFolder, info, ""); err != nil {
			return 0, err
		}
	}
	measure := func(name string, info fs.FileInfo, link string) (io.Writer, error) {
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return out.start(name, info, link)
	}
	if err := walk(measure, path, ownFile, info); err != nil {
		return 0, err
	}
	return size, finish(buffered, out, encoder)
}

// WriteTar writes a gzip-compressed tar for other programs to read: a folder's
// content at the top level, or a file under its base name. It takes the same
// files as Pack, but keeps their modification times.
func WriteTar(w io.Writer, path string) error {
	info, err := inspect(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	encoder := gzip.NewWriter(buffered)
	out := tarWriter{Writer: tar.NewWriter(encoder), keepTimes: true}
	if err := walk(out.start, path, filepath.Base(path), info); err != nil {
		return err
	}
	return finish(buffered, out, encoder)
}

func finish(buffered *bufio.Writer, layers ...io.Closer) error {
	for _, layer := range layers {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

type tarWriter struct {
	*tar.Writer
	keepTimes bool
}

func (t tarWriter) start(name string, info fs.FileInfo, link string) (io.Writer, error) {
	// Only GNU's format takes any bytes as a name; PAX wants UTF-8.
	header := tar.Header{Format: tar.FormatGNU, Name: name, Mode: int64(info.Mode().Perm()), ModTime: time.Unix(0, 0)}
	if t.keepTimes {
		header.ModTime = info.ModTime()
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, link, int64(fs.ModePerm)
	default:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	}
	return t.Writer, t.WriteHeader(&header)
}
