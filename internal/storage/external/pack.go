package external

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/storage/archive"
)

func checkArchive(location *v1alpha1.Location) error {
	switch location.Archive {
	case "", v1alpha1.ArchiveNone:
		return nil
	case v1alpha1.ArchiveTar, v1alpha1.ArchiveZip:
		if location.Git != nil {
			return errors.New("archive: a git checkout is not packed; leave it out")
		}
		return nil
	}
	return fmt.Errorf("archive: %q is none of None, Tar and Zip", location.Archive)
}

func isPacked(location *v1alpha1.Location) bool {
	return location.Archive == v1alpha1.ArchiveTar || location.Archive == v1alpha1.ArchiveZip
}

// unpack writes a download to target, and extracts it if format says that it is an archive.
func unpack(body io.Reader, format v1alpha1.ArchiveFormat, target string) error {
	return readToEnd(body, func(r io.Reader) error {
		switch format {
		case v1alpha1.ArchiveTar:
			return archive.ReadTar(r, target, archive.Options{})
		case v1alpha1.ArchiveZip:
			return unzip(r, target)
		default:
			return archive.WriteFile(r, target, archive.Options{})
		}
	})
}

// unzip saves the download to a file before extracting it, because a zip's index is at its end.
func unzip(r io.Reader, target string) error {
	saved := filepath.Join(filepath.Dir(target), "download.zip")
	if err := archive.WriteFile(r, saved, archive.Options{}); err != nil {
		return err
	}
	return archive.ReadZip(saved, target, archive.Options{})
}

// pack writes path to w as an archive. If format names no archive, path must be a file, which is copied as it is.
func pack(w io.Writer, format v1alpha1.ArchiveFormat, path string) error {
	switch format {
	case v1alpha1.ArchiveTar:
		return archive.WriteTar(w, path)
	case v1alpha1.ArchiveZip:
		return archive.WriteZip(w, path)
	default:
		file, err := openRegular(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}

// openRegular opens a regular file. It checks the type first, because opening a named pipe would block.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, notRegularFileError(path)
	}
	return os.Open(path)
}

func notRegularFileError(path string) error {
	return fmt.Errorf("%w: %q is not a regular file; use `archive: Tar` to send folders and links",
		archive.ErrRefused, path)
}
