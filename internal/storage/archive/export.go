package archive

import (
	"archive/tar"
	"bufio"
	"io"

	"github.com/klauspost/compress/gzip"
)

// ExportFile writes the content of the single file that Pack has packed.
func ExportFile(w io.Writer, r io.Reader) error {
	return readStream(r, openZstd, func(stream *tarStream) error {
		first, err := stream.next()
		if err == nil && (first == nil || first.Typeflag != tar.TypeReg || first.Name != ownFile) {
			err = refuse("the archive is not a file that Windlass packed")
		}
		if err == nil {
			_, err = io.Copy(w, stream)
		}
		return err
	})
}

// ExportFolder writes a folder that Pack has packed as a tar that is compressed with gzip, which any system opens.
func ExportFolder(w io.Writer, r io.Reader) error {
	plain, err := openZstd(bufio.NewReaderSize(r, bufferSize))
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	packed := gzip.NewWriter(w)
	if _, err := io.Copy(packed, plain); err != nil {
		return err
	}
	return packed.Close()
}
