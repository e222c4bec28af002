package archive

import (
	"archive/tar"
	"io"
	"io/fs"
)

// Unpack recreates at target the file or the folder that Pack wrote, and reads
// r to its end. The target may be a mount, so it is never replaced: a file is
// written in place, and a folder keeps its mode and what else it holds. A
// symlink at target is followed; none within it is.
//
// What was written before an error stays.
func Unpack(r io.Reader, target string, o Options) error {
	return readStream(r, openZstd, func(stream *tarStream) error {
		first, err := stream.next()
		switch {
		case err != nil:
			return err
		case first != nil && first.Typeflag == tar.TypeDir && first.Name == ownFolder:
			return extract(target, permissions(first), o, stream.extract)
		case first != nil && first.Typeflag == tar.TypeReg && first.Name == ownFile:
			return unpackFile(stream, first, target, o)
		default:
			return refuse("the archive is not one that Windlass packed")
		}
	})
}

func unpackFile(stream *tarStream, header *tar.Header, target string, o Options) error {
	if header.Size > o.limit() {
		return tooLarge(target, o.limit())
	}
	if err := writeTarget(stream, target, o.fileMode(permissions(header))); err != nil {
		return err
	}
	extra, err := stream.next()
	if extra != nil {
		return refuse("%s follows an artifact that is a single file", quote(extra.Name))
	}
	return err
}

// ReadTar extracts a tar into the folder dir, which is made if need be, and
// reads r to its end. The tar may be plain, or compressed with gzip, zstd or
// bzip2. Devices and FIFOs are left out.
func ReadTar(r io.Reader, dir string, o Options) error {
	return readStream(r, openByMagic, func(stream *tarStream) error {
		return extract(dir, defaultFolderMode, o, stream.extract)
	})
}

func permissions(header *tar.Header) fs.FileMode {
	return fs.FileMode(header.Mode).Perm()
}

func (t *tarStream) extract(x *extractor) error {
	for {
		header, err := t.next()
		if header == nil {
			return err
		}
		e := entry{name: header.Name, mode: permissions(header), link: header.Linkname}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			e.kind, e.size, e.content = kindFile, header.Size, t
		case tar.TypeDir:
			e.kind = kindFolder
		case tar.TypeSymlink:
			e.kind = kindSymlink
		case tar.TypeLink:
			e.kind = kindHardLink
		case tar.TypeChar, tar.TypeBlock, tar.TypeFifo, tar.TypeXGlobalHeader:
			e.kind = kindLeftOut
		default:
			return refuse("%s is a tar entry of type %q, which is not supported", quote(header.Name), header.Typeflag)
		}
		if err := x.add(e); err != nil {
			return err
		}
	}
}
