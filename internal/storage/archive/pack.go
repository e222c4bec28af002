package archive

import (
	"archive/tar"
	"bufio"
	"io"
	"io/fs"
	"path/filepath"
	"time"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// In Windlass's own format, the first entry is the packed file or folder itself. It has one of these fixed names, so
// that the archive's hash does not depend on what the file or folder was called.
const (
	rootFileName   = "file"
	rootFolderName = "./"
)

// Pack writes the regular file or the folder at path as a tar, compressed with zstd. The result depends only on the
// content, the permission bits and the names inside the folder. If path is a symlink, it is followed. Symlinks inside
// the folder are kept as links, and sockets, FIFOs and devices are skipped.
//
// The error wraps fs.ErrNotExist only if path itself is missing, and then nothing has been written. After any other
// error, w may have received an incomplete archive.
func Pack(w io.Writer, path string) error {
	_, err := PackAndMeasure(w, path)
	return err
}

// PackAndMeasure is like Pack, and also returns the number of bytes in the regular files that it has packed.
func PackAndMeasure(w io.Writer, path string) (size int64, err error) {
	return pack(w, path, noTimes)
}

// PackWithTimes is like Pack, and also stores modification times, for Options.KeepTimes.
func PackWithTimes(w io.Writer, path string) error {
	_, err := pack(w, path, exactTimes)
	return err
}

func pack(w io.Writer, path string, times timePrecision) (size int64, err error) {
	info, err := statPackable(path)
	if err != nil {
		return 0, err
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	// Changing any of these settings changes the packed bytes, and with them every cache key.
	encoder, err := zstd.NewWriter(buffered,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(1<<20),
		zstd.WithEncoderConcurrency(2),
		zstd.WithEncoderCRC(false))
	if err != nil {
		return 0, err
	}
	// Reset waits for the encoder's background writes. Unlike Close, it does not end the frame, so an archive that
	// failed halfway does not look complete.
	defer encoder.Reset(io.Discard)

	out := tarWriter{Writer: tar.NewWriter(encoder), times: times}
	if info.IsDir() {
		if _, err := out.startEntry(rootFolderName, info, ""); err != nil {
			return 0, err
		}
	}
	measure := func(name string, info fs.FileInfo, link string) (io.Writer, error) {
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return out.startEntry(name, info, link)
	}
	if err := walk(measure, path, rootFileName, info); err != nil {
		return 0, err
	}
	return size, closeAndFlush(buffered, out, encoder)
}

// WriteTar writes a .tar.gz for other programs to read. A folder's content is at the top level of the archive, and a
// single file is stored under its base name. WriteTar takes the same files as Pack, but keeps modification times.
func WriteTar(w io.Writer, path string) error {
	info, err := statPackable(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	encoder := gzip.NewWriter(buffered)
	out := tarWriter{Writer: tar.NewWriter(encoder), times: wholeSeconds}
	if err := walk(out.startEntry, path, filepath.Base(path), info); err != nil {
		return err
	}
	return closeAndFlush(buffered, out, encoder)
}

// closeAndFlush closes the writers that are stacked on buffered, from the top down, and then flushes it.
func closeAndFlush(buffered *bufio.Writer, layers ...io.Closer) error {
	for _, layer := range layers {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// timePrecision says how much of a modification time a tar keeps.
type timePrecision int

const (
	noTimes timePrecision = iota
	wholeSeconds
	exactTimes
)

type tarWriter struct {
	*tar.Writer
	times timePrecision
}

// startEntry is the entryWriter for a tar.
func (t tarWriter) startEntry(name string, info fs.FileInfo, link string) (io.Writer, error) {
	header := tar.Header{
		Format:  tar.FormatGNU, // Only this format allows any bytes in a name. PAX requires UTF-8.
		Name:    name,
		Mode:    int64(info.Mode().Perm()),
		ModTime: time.Unix(0, 0),
	}
	if t.times != noTimes {
		header.ModTime = info.ModTime()
	}
	if t.times == exactTimes && utf8.ValidString(name) && utf8.ValidString(link) {
		header.Format = tar.FormatPAX // Only this format has fractions of a second.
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
