package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
)

const (
	zipMadeOnUnix = 3
	zipMadeOnMac  = 19
	zipEncrypted  = 1

	// No file system takes a longer link.
	maxLink = 4096
)

// WriteZip writes a zip of what WriteTar would take, with modes and symlinks as
// Unix attributes. A zip ends with a list of its entries, so memory grows with
// their number.
func WriteZip(w io.Writer, path string) error {
	info, err := inspect(path)
	if err != nil {
		return err
	}
	deflater, err := flate.NewWriter(io.Discard, flate.DefaultCompression)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, bufferSize)
	out := zip.NewWriter(buffered)
	out.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	start := func(name string, info fs.FileInfo, link string) (io.Writer, error) {
		header := zip.FileHeader{Name: name, Modified: info.ModTime()}
		header.SetMode(info.Mode() & (fs.ModeType | fs.ModePerm))
		if info.Mode().IsRegular() {
			header.Method = zip.Deflate
		}
		content, err := out.CreateHeader(&header)
		if err == nil && link != "" {
			_, err = io.WriteString(content, link)
		}
		return content, err
	}
	if err := walk(start, path, filepath.Base(path), info); err != nil {
		return err
	}
	return finish(buffered, out)
}

// ReadZip extracts the zip in file into the folder dir, which is made if need
// be. Entries without Unix attributes get 0644, or 0755 if they are folders.
// The list of entries is held in memory.
func ReadZip(file, dir string, o Options) error {
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	// The section keeps a wild offset from becoming an error of the file.
	section := io.NewSectionReader(opened, 0, info.Size())
	if err := checkZipCount(section); err != nil {
		return err
	}
	in, err := zip.NewReader(section, section.Size())
	if err != nil {
		return zipFault(err)
	}
	// The sizes are known ahead, and package zip holds each entry to its own.
	ahead := quota{limit: o.limit()}
	for _, f := range in.File {
		if err := ahead.take(f.Name, int64(f.UncompressedSize64)); err != nil {
			return err
		}
	}
	return extract(dir, defaultFolderMode, o, func(x *extractor) error {
		for _, f := range in.File {
			if err := addZipped(x, f); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkZipCount refuses a zip that declares too many entries, before package
// zip loads them all. So large a count is in the zip64 record, which with its
// locator stands right before the last record and the comment.
func checkZipCount(file *io.SectionReader) error {
	const zip64Size, locatorSize, lastSize, countAt = 56, 20, 22, 32
	tail := make([]byte, min(file.Size(), zip64Size+locatorSize+lastSize+math.MaxUint16))
	if _, err := file.ReadAt(tail, file.Size()-int64(len(tail))); err != nil {
		return zipFault(err)
	}
	at := bytes.LastIndex(tail, []byte("PK\x05\x06")) - locatorSize - zip64Size
	if at < 0 || !bytes.HasPrefix(tail[at:], []byte("PK\x06\x06")) {
		return nil
	}
	if count := binary.LittleEndian.Uint64(tail[at+countAt:]); count > MaxEntries {
		return refuse("the archive lists %d entries, which passes the limit of %d entries", count, MaxEntries)
	}
	return nil
}

func addZipped(x *extractor, f *zip.File) error {
	e := zipEntry(f)
	if e.kind != kindFile && e.kind != kindSymlink {
		return x.add(e)
	}
	if f.Flags&zipEncrypted != 0 {
		return refuse("%s is encrypted, which is not supported", quote(f.Name))
	}
	content, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return refuse("%s is compressed with method %d; only store and deflate are supported", quote(f.Name), f.Method)
	}
	if err != nil {
		return zipFault(err)
	}
	defer content.Close()
	e.size, e.content = int64(f.UncompressedSize64), zipContent{content}
	if e.kind == kindSymlink {
		if e.size > maxLink {
			return refuse("%s is a link of more than %d bytes", quote(f.Name), maxLink)
		}
		link, err := io.ReadAll(e.content)
		if err != nil {
			return err
		}
		e.link = string(link)
	}
	return x.add(e)
}

func zipEntry(f *zip.File) entry {
	name, mode := f.Name, f.Mode()
	system := f.CreatorVersion >> 8
	unix := system == zipMadeOnUnix || system == zipMadeOnMac
	if !unix {
		// Some Windows tools write their own separator.
		name = strings.ReplaceAll(name, `\`, "/")
	}
	if !unix || f.ExternalAttrs>>16 == 0 {
		if mode.IsDir() || strings.HasSuffix(name, "/") {
			mode = fs.ModeDir | defaultFolderMode
		} else {
			mode = defaultFileMode
		}
	}
	e := entry{name: name, mode: mode.Perm()}
	switch {
	case mode.IsDir():
		e.kind = kindFolder
	case mode.IsRegular():
		e.kind = kindFile
	case mode.Type() == fs.ModeSymlink:
		e.kind = kindSymlink
	}
	return e
}

type zipContent struct{ io.Reader }

func (z zipContent) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = zipFault(err)
	}
	return n, err
}

func zipFault(err error) error {
	if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk {
		return err
	}
	return damaged(err)
}
