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

// WriteFile writes r to the file target as Unpack writes a single file: in
// place if it exists, and with its missing parents if not. The mode is 0644
// unless o gives one.
func WriteFile(r io.Reader, target string, o Options) error {
	return writeTarget(&capped{Reader: r, name: target, limit: o.limit()}, target, o.fileMode(defaultFileMode))
}

// capped fails where io.LimitedReader would end quietly.
type capped struct {
	io.Reader
	name        string
	size, limit int64
}

func (c *capped) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if c.size += int64(n); c.size > c.limit {
		return 0, tooLarge(c.name, c.limit)
	}
	return n, err
}

func writeTarget(content io.Reader, target string, mode fs.FileMode) error {
	file, err := openTarget(target)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unlessForeign(file.Chmod(mode)); err != nil {
		return err
	}
	return fill(file, content, make([]byte, bufferSize))
}

func openTarget(target string) (*os.File, error) {
	// In a sticky folder, Linux may deny O_CREAT on another user's file.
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
		return nil, fmt.Errorf("cannot write a file at %s, which is a folder; choose a path within it", quote(target))
	case info.Mode()&0o200 == 0:
		// An earlier attempt may have left it read-only.
		if err := unlessForeign(os.Chmod(target, info.Mode()|0o200)); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(target, inPlace, 0)
}

// fill writes content to file and closes it.
func fill(file *os.File, content io.Reader, buffer []byte) error {
	// The file's ReadFrom is hidden, because it would take a small buffer of its own.
	if _, err := io.CopyBuffer(struct{ io.Writer }{file}, content, buffer); err != nil {
		return err
	}
	return file.Close()
}

// makeFolder is os.MkdirAll without the umask. It says whether it made path.
func makeFolder(path string) (bool, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return false, fmt.Errorf("cannot make a folder at %s, which is a file; choose another path", quote(path))
	}
	path = filepath.Clean(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return false, err
	}
	if _, err := makeFolder(filepath.Dir(path)); err != nil {
		return false, err
	}
	err = os.Mkdir(path, defaultFolderMode)
	// Artifacts that are unpacked side by side share parents.
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err == nil {
		info, err = os.Stat(path)
	}
	if err != nil || info.Mode().Perm() == defaultFolderMode {
		return err == nil, err
	}
	// A volume's group is handed down through the setgid bit.
	return true, unlessForeign(os.Chmod(path, defaultFolderMode|info.Mode()&fs.ModeSetgid))
}

// unlessForeign forgives a chmod of what belongs to another user, as a mount
// does. Whether it can be written to shows when it is.
func unlessForeign(err error) error {
	if errors.Is(err, syscall.EPERM) {
		return nil
	}
	return err
}
