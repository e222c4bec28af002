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
	// These are values of a zip header's "version made by" field, and a bit of its flags.
	zipMadeOnUnix = 3
	zipMadeOnMac  = 19
	zipEncrypted  = 1

	// maxLinkBytes is the longest symlink target that file systems accept.
	maxLinkBytes = 4096
)

// WriteZip writes a zip of the same files as WriteTar. Modes and symlinks are stored as Unix attributes. A zip ends
// with a list of its entries, so memory use grows with their number.
func WriteZip(w io.Writer, path string) error {
	info, err := statPackable(path)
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
	return closeAndFlush(buffered, out)
}

// ReadZip extracts the zip in file into the folder dir, which it creates if necessary. Entries without Unix
// attributes get the mode 0644, or 0755 if they are folders. The list of entries is held in memory.
func ReadZip(file, dir string, options Options) error {
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	// With a section reader, an offset outside the file is reported as damage to the zip, and not as a disk error.
	section := io.NewSectionReader(opened, 0, info.Size())
	if err := checkZipCount(section); err != nil {
		return err
	}
	reader, err := zip.NewReader(section, section.Size())
	if err != nil {
		return zipError(err)
	}
	// A zip declares its sizes, and package zip enforces them, so the limits can be checked before anything is written.
	declaredSizes := quota{limit: options.sizeLimit()}
	for _, zipFile := range reader.File {
		if err := declaredSizes.addEntry(zipFile.Name, int64(zipFile.UncompressedSize64)); err != nil {
			return err
		}
	}
	return extract(dir, defaultFolderMode, options, func(x *extractor) error {
		for _, zipFile := range reader.File {
			if err := addZipEntry(x, zipFile); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkZipCount refuses a zip that declares too many entries, before package zip loads them all into memory. A count
// that large can only be in the zip64 record. The file ends with that record, its locator, the last record (the "end
// of central directory") and a comment.
func checkZipCount(file *io.SectionReader) error {
	const zip64Size, locatorSize, lastSize, countAt = 56, 20, 22, 32
	tail := make([]byte, min(file.Size(), zip64Size+locatorSize+lastSize+math.MaxUint16))
	if _, err := file.ReadAt(tail, file.Size()-int64(len(tail))); err != nil {
		return zipError(err)
	}
	at := bytes.LastIndex(tail, []byte("PK\x05\x06")) - locatorSize - zip64Size
	if at < 0 || !bytes.HasPrefix(tail[at:], []byte("PK\x06\x06")) {
		return nil
	}
	if count := binary.LittleEndian.Uint64(tail[at+countAt:]); count > MaxEntries {
		return refusalf("the archive lists %d entries, which passes the limit of %d entries", count, MaxEntries)
	}
	return nil
}

func addZipEntry(x *extractor, zipFile *zip.File) error {
	entry := entryFromZip(zipFile)
	if entry.kind != kindFile && entry.kind != kindSymlink {
		return x.add(entry)
	}
	if zipFile.Flags&zipEncrypted != 0 {
		return refusalf("%s is encrypted, which is not supported", quoteName(zipFile.Name))
	}
	content, err := zipFile.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return refusalf("%s is compressed with method %d; only store and deflate are supported",
			quoteName(zipFile.Name), zipFile.Method)
	}
	if err != nil {
		return zipError(err)
	}
	defer content.Close()
	entry.size, entry.content = int64(zipFile.UncompressedSize64), zipContent{content}
	if entry.kind == kindSymlink {
		if entry.size > maxLinkBytes {
			return refusalf("%s is a link of more than %d bytes", quoteName(zipFile.Name), maxLinkBytes)
		}
		link, err := io.ReadAll(entry.content)
		if err != nil {
			return err
		}
		entry.link = string(link)
	}
	return x.add(entry)
}

func entryFromZip(zipFile *zip.File) archiveEntry {
	name, mode := zipFile.Name, zipFile.Mode()
	system := zipFile.CreatorVersion >> 8
	madeOnUnix := system == zipMadeOnUnix || system == zipMadeOnMac
	if !madeOnUnix {
		// Some Windows tools separate the elements of a path with backslashes.
		name = strings.ReplaceAll(name, `\`, "/")
	}
	// The upper 16 bits of the external attributes hold the Unix mode.
	if !madeOnUnix || zipFile.ExternalAttrs>>16 == 0 {
		if mode.IsDir() || strings.HasSuffix(name, "/") {
			mode = fs.ModeDir | defaultFolderMode
		} else {
			mode = defaultFileMode
		}
	}
	entry := archiveEntry{name: name, mode: mode.Perm()}
	switch {
	case mode.IsDir():
		entry.kind = kindFolder
	case mode.IsRegular():
		entry.kind = kindFile
	case mode.Type() == fs.ModeSymlink:
		entry.kind = kindSymlink
	}
	return entry
}

// zipContent reads an entry's content, and passes errors through zipError.
type zipContent struct{ io.Reader }

func (z zipContent) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = zipError(err)
	}
	return n, err
}

// zipError turns an error from package zip into a refusal, unless it comes from the disk.
func zipError(err error) error {
	if _, isDiskError := errors.AsType[*fs.PathError](err); isDiskError {
		return err
	}
	return damagedError(err)
}
