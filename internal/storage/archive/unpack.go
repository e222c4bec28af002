package archive

import (
	"archive/tar"
	"io"
	"io/fs"
	"time"
)

// Unpack recreates at target the file or the folder that Pack wrote, and reads r to its end.
//
// The target may be a mount point, so it is never replaced: an existing file is overwritten in place, and an existing
// folder keeps its mode and its other content. If target is a symlink, it is followed. Symlinks inside it are not.
//
// After an error, the files that were already written stay.
func Unpack(r io.Reader, target string, options Options) error {
	return readTarStream(r, openZstd, func(stream *tarStream) error {
		first, err := stream.next()
		switch {
		case err != nil:
			return err
		case first != nil && first.Typeflag == tar.TypeDir && first.Name == rootFolderName:
			return extract(target, headerPermissions(first), options, stream.extractEntries)
		case first != nil && first.Typeflag == tar.TypeReg && first.Name == rootFileName:
			return unpackFile(stream, first, target, options)
		default:
			return refusalf("the archive is not one that Windlass packed")
		}
	})
}

func unpackFile(stream *tarStream, header *tar.Header, target string, options Options) error {
	if header.Size > options.sizeLimit() {
		return tooLargeError(target, options.sizeLimit())
	}
	if err := writeTarget(stream, target, options.fileMode(headerPermissions(header))); err != nil {
		return err
	}
	extra, err := stream.next()
	if extra != nil {
		return refusalf("%s follows an artifact that is a single file", quoteName(extra.Name))
	}
	return err
}

// ReadTar extracts a tar into the folder dir, which it creates if necessary, and reads r to its end. The tar may be
// uncompressed, or compressed with gzip, zstd or bzip2. Devices and FIFOs are skipped.
func ReadTar(r io.Reader, dir string, options Options) error {
	return readTarStream(r, openByMagic, func(stream *tarStream) error {
		return extract(dir, defaultFolderMode, options, stream.extractEntries)
	})
}

func headerPermissions(header *tar.Header) fs.FileMode {
	return fs.FileMode(header.Mode).Perm()
}

// extractEntries passes the remaining entries of the tar to the extractor.
func (t *tarStream) extractEntries(x *extractor) error {
	times := map[string]time.Time{}
	for {
		header, err := t.next()
		if err != nil {
			return err
		}
		if header == nil {
			return x.setTimes(times)
		}
		entry := archiveEntry{name: header.Name, mode: headerPermissions(header), link: header.Linkname}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			entry.kind, entry.size, entry.content = kindFile, header.Size, t
		case tar.TypeDir:
			entry.kind = kindFolder
		case tar.TypeSymlink:
			entry.kind = kindSymlink
		case tar.TypeLink:
			entry.kind = kindHardLink
		case tar.TypeChar, tar.TypeBlock, tar.TypeFifo, tar.TypeXGlobalHeader:
			entry.kind = kindSkipped
		default:
			return refusalf("%s is a tar entry of type %q, which is not supported",
				quoteName(header.Name), header.Typeflag)
		}
		if err := x.add(entry); err != nil {
			return err
		}
		if x.options.KeepTimes && (entry.kind == kindFile || entry.kind == kindFolder) {
			times[entry.name] = header.ModTime
		}
	}
}
