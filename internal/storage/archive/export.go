package archive

import (
	"archive/tar"
	"bufio"
	"io"

	"github.com/klauspost/compress/gzip"
)

// ExportFile reads an archive that Pack made from a single file, and writes that file's content to w.
func ExportFile(w io.Writer, r io.Reader) error {
	return readTarStream(r, openZstd, func(stream *tarStream) error {
		first, err := stream.next()
		if err != nil {
			return err
		}
		if first == nil || first.Typeflag != tar.TypeReg || first.Name != rootFileName {
			return refusalf("the archive is not a file that Windlass packed")
		}
		_, err = io.Copy(w, stream)
		return err
	})
}

// ExportFolder reads an archive that Pack made from a folder, and writes it to w as a .tar.gz, which any system opens.
func ExportFolder(w io.Writer, r io.Reader) error {
	decompressed, err := openZstd(bufio.NewReaderSize(r, bufferSize))
	if err != nil {
		return damagedError(err)
	}
	defer decompressed.Close()
	compressor := gzip.NewWriter(w)
	if _, err := io.Copy(compressor, decompressed); err != nil {
		return err
	}
	return compressor.Close()
}
