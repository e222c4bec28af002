package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

type kind int

const (
	kindLeftOut kind = iota
	kindFile
	kindFolder
	kindSymlink
	kindHardLink
)

// entry is what tar and zip have in common.
type entry struct {
	kind kind
	name string
	mode fs.FileMode
	link string
	// content gives size bytes or an error.
	size    int64
	content io.Reader
}

// extractor writes entries within one folder.
type extractor struct {
	options Options
	quota   quota
	cursor  *cursor
	buffer  []byte
}

// extract lets feed add entries to the folder dir, which gets mode if it is new.
func extract(dir string, mode fs.FileMode, o Options, feed func(*extractor) error) error {
	x := &extractor{options: o, quota: quota{limit: o.limit()}, buffer: make([]byte, bufferSize)}
	var err error
	if x.cursor, err = openCursor(dir, mode, &x.quota); err != nil {
		return err
	}
	err = feed(x)
	return cmp.Or(err, x.cursor.leave(0))
}

func (x *extractor) add(e entry) error {
	if err := x.quota.take(e.name, e.size); err != nil || e.kind == kindLeftOut {
		return err
	}
	err := x.place(e)
	switch {
	case err == nil, errors.Is(err, ErrRefused):
		return err
	case errors.Is(err, syscall.ENAMETOOLONG):
		return refuse("%s has a name or a link that is too long for the file system", quote(e.name))
	default:
		return fmt.Errorf("cannot write %s: %w", quote(e.name), bare(err))
	}
}

// split returns the parts of a name, unless it could lead out of the folder.
func split(name string) ([]string, bool) {
	parts := slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
	return parts, !strings.HasPrefix(name, "/") && !slices.Contains(parts, "..")
}

func (x *extractor) place(e entry) error {
	parts, within := split(e.name)
	switch {
	case !within:
		return refuse(`%s may lead out of the folder; a name cannot start with "/" or have ".." as a part`, quote(e.name))
	case strings.Contains(e.name, "\x00"), strings.Contains(e.link, "\x00"):
		return refuse("%s has a NUL byte in its name or link", quote(e.name))
	case e.kind == kindSymlink && e.link == "":
		return refuse("%s is a link to nothing", quote(e.name))
	case len(parts) == 0 && e.kind == kindFolder:
		return nil
	case len(parts) == 0:
		return refuse("%s would replace the folder itself", quote(e.name))
	}
	if err := checkPath(e.name, len(parts)); err != nil {
		return err
	}
	if err := x.cursor.moveTo(parts[:len(parts)-1], e.name); err != nil {
		return err
	}
	dir, base := x.cursor.here(), parts[len(parts)-1]
	switch e.kind {
	case kindFolder:
		return x.cursor.enter(base, e.mode)
	case kindSymlink:
		return replace(dir, base, func() error { return dir.Symlink(e.link, base) })
	case kindHardLink:
		return x.hardLink(e, parts)
	default:
		return replace(dir, base, func() error { return x.file(e, base) })
	}
}

// replace runs create, and again after removing what is in its way. Writing
// into an existing file would also change its other names, which may be outside.
func replace(dir *os.Root, base string, create func() error) error {
	if err := create(); !errors.Is(err, syscall.EEXIST) {
		return err
	}
	if err := remove(dir, base); err != nil {
		return err
	}
	return create()
}

func (x *extractor) file(e entry, base string) error {
	mode := x.options.fileMode(e.mode)
	// O_NONBLOCK is here for the system calls that it saves, as in readFlags.
	file, err := x.cursor.here().OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chmod(mode); err != nil {
		return err
	}
	return fill(file, e.content, x.buffer)
}

func (x *extractor) hardLink(e entry, parts []string) error {
	from, within := split(e.link)
	// tar writes a link to itself for a file that it was given twice.
	if within && slices.Equal(from, parts) {
		return nil
	}
	if within && len(from) > 0 {
		err := replace(x.cursor.here(), parts[len(parts)-1], func() error {
			return x.cursor.top().Link(strings.Join(from, "/"), strings.Join(parts, "/"))
		})
		// An escape through a symlink is os.Root's own error, and EPERM means a folder.
		errno, fromKernel := errors.AsType[syscall.Errno](err)
		noFile := []syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.EPERM}
		if err == nil || fromKernel && !slices.Contains(noFile, errno) {
			return err
		}
	}
	return refuse("%s is a hard link to %s, which is not a file within the folder that can be linked", quote(e.name), quote(e.link))
}
