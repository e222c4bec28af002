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

// An entryWriter starts an entry in an archive, and returns the writer for the entry's content. For a symlink, link
// is its target.
type entryWriter func(name string, info fs.FileInfo, link string) (io.Writer, error)

// walker passes files to an entryWriter, sorted by name so that the archive does not depend on the file system.
type walker struct {
	startEntry entryWriter
	quota      quota
	buffer     []byte
}

// statPackable is like os.Stat, but refuses anything other than a regular file or a folder.
func statPackable(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, fmt.Errorf("%s: %w", quoteName(path), fs.ErrNotExist)
	case err != nil:
		return nil, readError(path, err)
	case !info.IsDir() && !info.Mode().IsRegular():
		return nil, refusalf("%s is neither a regular file nor a folder", quoteName(path))
	}
	return info, nil
}

// walk writes the content of the folder at path. If path is a file, it writes that as an entry called name.
func walk(start entryWriter, path, name string, info fs.FileInfo) error {
	w := walker{startEntry: start, quota: quota{limit: MaxSize}, buffer: make([]byte, bufferSize)}
	if !info.IsDir() {
		file, err := os.OpenFile(path, readFlags, 0)
		if err != nil {
			return readError(path, err)
		}
		defer file.Close()
		return w.writeFile(file, name, path, info)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return readError(path, err)
	}
	defer root.Close()
	return w.writeFolder(root, "", 1)
}

// readFlags includes O_NONBLOCK, which has no effect on a regular file but saves package os four system calls. It
// also keeps the open from blocking if a FIFO has just replaced the file.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

func (w *walker) writeFolder(dir *os.Root, prefix string, depth int) error {
	names, err := listNames(dir)
	if err != nil {
		return readError(dir.Name(), err)
	}
	if len(names) > MaxEntries {
		return tooManyEntriesError(dir.Name())
	}
	slices.Sort(names)
	for _, base := range names {
		if err := w.writeEntry(dir, base, prefix+base, depth); err != nil {
			return err
		}
	}
	return nil
}

// listNames returns the names in a folder. It stops soon after MaxEntries names, to bound its memory.
func listNames(dir *os.Root) ([]string, error) {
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

func (w *walker) writeEntry(dir *os.Root, base, name string, depth int) error {
	if err := checkPathLimits(name+"/", depth); err != nil {
		return err
	}
	info, err := dir.Lstat(base)
	if err != nil {
		return readError(name, err)
	}
	switch info.Mode().Type() {
	case 0: // a regular file
		file, err := dir.OpenFile(base, readFlags, 0)
		if err != nil {
			return readError(name, err)
		}
		defer file.Close()
		return w.writeFile(file, name, name, info)
	case fs.ModeSymlink:
		link, err := dir.Readlink(base)
		if err != nil {
			return readError(name, err)
		}
		return w.writeHeader(name, info, link)
	case fs.ModeDir:
		sub, err := dir.OpenRoot(base)
		if err != nil {
			return readError(name, err)
		}
		defer sub.Close()
		if err := w.writeHeader(name+"/", info, ""); err != nil {
			return err
		}
		return w.writeFolder(sub, name+"/", depth+1)
	default:
		return nil
	}
}

// writeHeader writes an entry that has no content: a folder or a symlink.
func (w *walker) writeHeader(name string, info fs.FileInfo, link string) error {
	if err := w.quota.addEntry(name, 0); err != nil {
		return err
	}
	_, err := w.startEntry(name, info, link)
	return err
}

// writeFile writes a file as the entry name. Error messages call it displayName.
func (w *walker) writeFile(file *os.File, name, displayName string, info fs.FileInfo) error {
	if err := w.quota.addEntry(displayName, info.Size()); err != nil {
		return err
	}
	content, err := w.startEntry(name, info, "")
	if err != nil {
		return err
	}
	remaining := info.Size()
	for {
		n, err := file.Read(w.buffer)
		remaining -= int64(n)
		atEOF := errors.Is(err, io.EOF)
		switch {
		case remaining < 0, atEOF && remaining > 0:
			return changedError(displayName)
		case atEOF:
			return nil
		case err != nil:
			return readError(displayName, err)
		}
		if _, err := content.Write(w.buffer[:n]); err != nil {
			return err
		}
	}
}

func changedError(name string) error {
	return refusalf("%s changed while it was being packed; stop whatever writes to it first", quoteName(name))
}

// readError turns an error from reading a file into a refusal if the file is at fault, and not the machine.
//
// The result never wraps fs.ErrNotExist. A file that disappeared during packing must not look like an output that was
// never written, because that is not an error for an optional output.
func readError(name string, err error) error {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	switch {
	// Package os returns errors of its own, with no errno, for a folder that has turned into something else.
	case !fromKernel, errno == syscall.ENOENT, errno == syscall.ENOTDIR, errno == syscall.EISDIR:
		return changedError(name)
	case errors.Is(err, fs.ErrPermission), errno == syscall.ELOOP, errno == syscall.ENAMETOOLONG:
		return refusalf("cannot read %s: %w", quoteName(name), errno)
	default:
		return fmt.Errorf("cannot read %s: %w", quoteName(name), errno)
	}
}
