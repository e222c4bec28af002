package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// An entryWriter starts an entry and returns where its content goes. link is
// the text of a symlink.
type entryWriter func(name string, info fs.FileInfo, link string) (io.Writer, error)

// walker hands files to an entryWriter in an order that only their names decide.
type walker struct {
	start  entryWriter
	quota  quota
	buffer []byte
}

// inspect says what is at path, if that can be packed.
func inspect(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, fmt.Errorf("%s: %w", quote(path), fs.ErrNotExist)
	case err != nil:
		return nil, unreadable(path, err)
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, refuse("%s is neither a regular file nor a folder", quote(path))
	}
	return info, nil
}

// walk writes what the folder at path holds or, under the given name, the file.
func walk(start entryWriter, path, name string, info fs.FileInfo) error {
	w := walker{start: start, quota: quota{limit: MaxSize}, buffer: make([]byte, bufferSize)}
	if !info.IsDir() {
		file, err := os.OpenFile(path, readFlags, 0)
		if err != nil {
			return unreadable(path, err)
		}
		defer file.Close()
		return w.file(file, name, path, info)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return unreadable(path, err)
	}
	defer root.Close()
	return w.folder(root, "", 1)
}

// O_NONBLOCK means nothing to a regular file, but saves package os four system
// calls, and keeps a FIFO that has just taken the file's place from blocking.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

func (w *walker) folder(dir *os.Root, prefix string, depth int) error {
	names, err := list(dir)
	if err != nil {
		return unreadable(dir.Name(), err)
	}
	if len(names) > MaxEntries {
		return tooMany(dir.Name())
	}
	slices.Sort(names)
	for _, base := range names {
		if err := w.entry(dir, base, prefix+base, depth); err != nil {
			return err
		}
	}
	return nil
}

// list stops soon after MaxEntries names.
func list(dir *os.Root) ([]string, error) {
	file, err := dir.OpenFile(".", readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var names []string
	for len(names) <= MaxEntries {
		more, err := file.Readdirnames(4096)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		names = append(names, more...)
	}
	return names, nil
}

func (w *walker) entry(dir *os.Root, base, name string, depth int) error {
	if err := checkPath(name+"/", depth); err != nil {
		return err
	}
	info, err := dir.Lstat(base)
	if err != nil {
		return unreadable(name, err)
	}
	switch info.Mode().Type() {
	case 0:
		file, err := dir.OpenFile(base, readFlags, 0)
		if err != nil {
			return unreadable(name, err)
		}
		defer file.Close()
		return w.file(file, name, name, info)
	case fs.ModeSymlink:
		link, err := dir.Readlink(base)
		if err != nil {
			return unreadable(name, err)
		}
		return w.header(name, info, link)
	case fs.ModeDir:
		sub, err := dir.OpenRoot(base)
		if err != nil {
			return unreadable(name, err)
		}
		defer sub.Close()
		if err := w.header(name+"/", info, ""); err != nil {
			return err
		}
		return w.folder(sub, name+"/", depth+1)
	default:
		return nil
	}
}

func (w *walker) header(name string, info fs.FileInfo, link string) error {
	if err := w.quota.take(name, 0); err != nil {
		return err
	}
	_, err := w.start(name, info, link)
	return err
}

// file writes the entry name, which messages call shown.
func (w *walker) file(file *os.File, name, shown string, info fs.FileInfo) error {
	if err := w.quota.take(shown, info.Size()); err != nil {
		return err
	}
	content, err := w.start(name, info, "")
	if err != nil {
		return err
	}
	for left := info.Size(); ; {
		n, err := file.Read(w.buffer)
		left -= int64(n)
		end := errors.Is(err, io.EOF)
		switch {
		case left < 0, end && left > 0:
			return changed(shown)
		case end:
			return nil
		case err != nil:
			return unreadable(shown, err)
		}
		if _, err := content.Write(w.buffer[:n]); err != nil {
			return err
		}
	}
}

func changed(name string) error {
	return refuse("%s changed while it was being packed; stop whatever writes to it first", quote(name))
}

// unreadable tells the files' faults from the machine's. A file that has gone
// must not look like a path that was never there, which an optional output
// would forgive.
func unreadable(name string, err error) error {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	switch {
	// Package os has errors of its own for a folder that has turned into something else.
	case !fromKernel, errno == syscall.ENOENT, errno == syscall.ENOTDIR, errno == syscall.EISDIR:
		return changed(name)
	case errors.Is(err, fs.ErrPermission), errno == syscall.ELOOP, errno == syscall.ENAMETOOLONG:
		return refuse("cannot read %s: %w", quote(name), errno)
	default:
		return fmt.Errorf("cannot read %s: %w", quote(name), errno)
	}
}
