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
	"time"
)

type entryKind int

const (
	kindSkipped entryKind = iota
	kindFile
	kindFolder
	kindSymlink
	kindHardLink
)

// archiveEntry is an entry of a tar or a zip.
type archiveEntry struct {
	kind entryKind
	name string
	mode fs.FileMode
	link string
	// content returns exactly size bytes, or else an error.
	size    int64
	content io.Reader
}

// extractor writes entries into one folder, and refuses those that would reach outside it.
type extractor struct {
	options Options
	quota   quota
	folders *folderStack
	buffer  []byte
}

// extract calls addEntries with an extractor for the folder dir. The folder gets mode only if it is new.
func extract(dir string, mode fs.FileMode, options Options, addEntries func(*extractor) error) error {
	x := &extractor{options: options, quota: quota{limit: options.sizeLimit()}, buffer: make([]byte, bufferSize)}
	folders, err := openFolderStack(dir, mode, &x.quota)
	if err != nil {
		return err
	}
	x.folders = folders
	err = addEntries(x)
	return cmp.Or(err, folders.popTo(0))
}

// add counts an entry towards the limits, and writes it.
func (x *extractor) add(entry archiveEntry) error {
	if err := x.quota.addEntry(entry.name, entry.size); err != nil || entry.kind == kindSkipped {
		return err
	}
	err := x.writeEntry(entry)
	switch {
	case err == nil, errors.Is(err, ErrRefused):
		return err
	case errors.Is(err, syscall.ENAMETOOLONG):
		return refusalf("%s has a name or a link that is too long for the file system", quoteName(entry.name))
	default:
		return fmt.Errorf("cannot write %s: %w", quoteName(entry.name), stripPath(err))
	}
}

// setTimes sets the modification times of entries, by name. Call it last, since writing to a folder changes its time.
func (x *extractor) setTimes(times map[string]time.Time) error {
	for name, modified := range times {
		if err := x.folders.target().Chtimes(name, time.Time{}, modified); err != nil {
			return fmt.Errorf("cannot set the time of %s: %w", quoteName(name), stripPath(err))
		}
	}
	return nil
}

// splitName returns the elements of an entry's path. isLocal is false if the path could lead out of the folder.
func splitName(name string) (parts []string, isLocal bool) {
	parts = slices.DeleteFunc(strings.Split(name, "/"), func(part string) bool { return part == "" || part == "." })
	return parts, !strings.HasPrefix(name, "/") && !slices.Contains(parts, "..")
}

func (x *extractor) writeEntry(entry archiveEntry) error {
	parts, isLocal := splitName(entry.name)
	switch {
	case !isLocal:
		return refusalf(`%s may lead out of the folder; a name cannot start with "/" or have ".." as a part`,
			quoteName(entry.name))
	case strings.Contains(entry.name, "\x00"), strings.Contains(entry.link, "\x00"):
		return refusalf("%s has a NUL byte in its name or link", quoteName(entry.name))
	case entry.kind == kindSymlink && entry.link == "":
		return refusalf("%s is a link to nothing", quoteName(entry.name))
	case len(parts) == 0 && entry.kind == kindFolder:
		return nil
	case len(parts) == 0:
		return refusalf("%s would replace the folder itself", quoteName(entry.name))
	}
	if err := checkPathLimits(entry.name, len(parts)); err != nil {
		return err
	}
	if err := x.folders.moveTo(parts[:len(parts)-1], entry.name); err != nil {
		return err
	}
	dir, base := x.folders.current(), parts[len(parts)-1]
	switch entry.kind {
	case kindFolder:
		return x.folders.enter(base, entry.mode)
	case kindSymlink:
		return createOrReplace(dir, base, func() error { return dir.Symlink(entry.link, base) })
	case kindHardLink:
		return x.writeHardLink(entry, parts)
	default:
		return createOrReplace(dir, base, func() error { return x.writeFile(entry, base) })
	}
}

// createOrReplace calls create. If something called base is in the way, it removes that and calls create again.
// Overwriting an existing file instead would also change its hard links, which may be outside the folder.
func createOrReplace(dir *os.Root, base string, create func() error) error {
	if err := create(); !errors.Is(err, syscall.EEXIST) {
		return err
	}
	if err := forceRemoveAll(dir, base); err != nil {
		return err
	}
	return create()
}

func (x *extractor) writeFile(entry archiveEntry, base string) error {
	mode := x.options.fileMode(entry.mode)
	// O_NONBLOCK only saves system calls, as in readFlags.
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL | syscall.O_NONBLOCK
	file, err := x.folders.current().OpenFile(base, flags, mode)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chmod(mode); err != nil {
		return err
	}
	return copyAndClose(file, entry.content, x.buffer)
}

func (x *extractor) writeHardLink(entry archiveEntry, parts []string) error {
	linkParts, isLocal := splitName(entry.link)
	// The tar command writes a link from a file to itself if it was given that file twice.
	if isLocal && slices.Equal(linkParts, parts) {
		return nil
	}
	if isLocal && len(linkParts) > 0 {
		err := createOrReplace(x.folders.current(), parts[len(parts)-1], func() error {
			return x.folders.target().Link(strings.Join(linkParts, "/"), strings.Join(parts, "/"))
		})
		// An error without an errno is os.Root refusing an escape through a symlink. EPERM means a link to a folder.
		errno, fromKernel := errors.AsType[syscall.Errno](err)
		notLinkable := []syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.EPERM}
		if err == nil || fromKernel && !slices.Contains(notLinkable, errno) {
			return err
		}
	}
	return refusalf("%s is a hard link to %s, which is not a file within the folder that can be linked",
		quoteName(entry.name), quoteName(entry.link))
}
