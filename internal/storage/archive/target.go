package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// WriteFile copies r to the file target, in the same way as Unpack writes a single file. An existing file is
// overwritten in place, and missing parent folders are created. The mode is 0644 unless options sets another.
func WriteFile(r io.Reader, target string, options Options) error {
	limited := &sizeLimitedReader{Reader: r, name: target, limit: options.sizeLimit()}
	return writeTarget(limited, target, options.fileMode(defaultFileMode))
}

// sizeLimitedReader is like io.LimitedReader, but returns an error past the limit instead of EOF.
type sizeLimitedReader struct {
	io.Reader
	name        string
	size, limit int64
}

func (r *sizeLimitedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.size += int64(n)
	if r.size > r.limit {
		return 0, tooLargeError(r.name, r.limit)
	}
	return n, err
}

func writeTarget(content io.Reader, target string, mode fs.FileMode) error {
	file, err := openTarget(target)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := ignoreNotOwner(file.Chmod(mode)); err != nil {
		return err
	}
	return copyAndClose(file, content, make([]byte, bufferSize))
}

func openTarget(target string) (*os.File, error) {
	// An existing file is opened without O_CREAT, which Linux may deny for another user's file in a sticky folder.
	const inPlace = os.O_WRONLY | os.O_TRUNC
	info, err := os.Stat(target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := makeFolder(filepath.Dir(target)); err != nil {
			return nil, err
		}
		return os.OpenFile(target, inPlace|os.O_CREATE, 0o600)
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("cannot write a file at %s, which is a folder; choose a path within it",
			quoteName(target))
	case info.Mode()&0o200 == 0:
		// An earlier attempt may have left it read-only.
		if err := ignoreNotOwner(os.Chmod(target, info.Mode()|0o200)); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(target, inPlace, 0)
}

// copyAndClose writes content to file, and closes the file.
func copyAndClose(file *os.File, content io.Reader, buffer []byte) error {
	// The struct hides the file's ReadFrom method, which would ignore buffer and use a small one of its own.
	if _, err := io.CopyBuffer(struct{ io.Writer }{file}, content, buffer); err != nil {
		return err
	}
	return file.Close()
}

// makeFolder is like os.MkdirAll, but ignores the umask, and reports whether it created path.
func makeFolder(path string) (created bool, err error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return false, fmt.Errorf("cannot make a folder at %s, which is a file; choose another path", quoteName(path))
	}
	path = filepath.Clean(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return false, err
	}
	if _, err := makeFolder(filepath.Dir(path)); err != nil {
		return false, err
	}
	err = os.Mkdir(path, defaultFolderMode)
	if errors.Is(err, fs.ErrExist) {
		return false, nil // Another artifact with the same parent is being unpacked at the same time.
	}
	if err != nil {
		return false, err
	}
	info, err = os.Stat(path)
	if err != nil {
		return false, err
	}
	if info.Mode().Perm() == defaultFolderMode {
		return true, nil
	}
	// The setgid bit is kept, because it is how new files get the group of their volume.
	return true, ignoreNotOwner(os.Chmod(path, defaultFolderMode|info.Mode()&fs.ModeSetgid))
}

// ignoreNotOwner drops the error from a chmod of something that belongs to another user, such as a mount point. If
// it cannot be written either, the write reports that.
func ignoreNotOwner(err error) error {
	if errors.Is(err, syscall.EPERM) {
		return nil
	}
	return err
}
