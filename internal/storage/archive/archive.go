package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
)

const (
	// MaxSize is the default limit on the uncompressed size of one archive. It is what fits in one object in S3.
	MaxSize = 5 << 40
	// MaxEntries is the limit on the number of files, folders and links in one archive.
	MaxEntries = 2_000_000

	// An entry's path is limited because extracting it keeps every parent folder open, and its name in memory.
	maxDepth     = 512
	maxPathBytes = 32 << 10

	bufferSize = 256 << 10

	defaultFileMode   fs.FileMode = 0o644
	defaultFolderMode fs.FileMode = 0o755
)

// ErrRefused is wrapped by every error that a retry cannot fix, because the archive or the files to pack are at
// fault. Errors from the caller's reader or writer, from the disk, and for a missing path do not wrap it.
var ErrRefused = errors.New("refused")

// Options says how files are written.
type Options struct {
	// Mode, if set, replaces the permission bits of every regular file.
	Mode *fs.FileMode
	// SizeLimit is the limit on the uncompressed size, in bytes. Zero means MaxSize.
	SizeLimit int64
	// KeepTimes gives the files and folders inside a tar the modification times that they have there.
	KeepTimes bool
}

func (options Options) fileMode(packedMode fs.FileMode) fs.FileMode {
	if options.Mode != nil {
		return options.Mode.Perm()
	}
	return packedMode.Perm()
}

func (options Options) sizeLimit() int64 { return cmp.Or(options.SizeLimit, MaxSize) }

// refusalf formats an error that wraps ErrRefused.
func refusalf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}

// quoteName quotes a file name for a message. It shortens a long name to its start and its end.
func quoteName(name string) string {
	const keep = 100
	if len(name) > 2*keep {
		name = name[:keep] + "..." + name[len(name)-keep:]
	}
	return strconv.Quote(name)
}

// stripPath removes the path from a file system error. That path is unquoted, and often only the last element of
// the entry's name, so the caller names the entry itself.
func stripPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Op, e.Err)
	}
	return err
}

// quota enforces the limits on an archive's size and number of entries. Packing uses it too, so that nothing is
// stored that could not be unpacked.
type quota struct {
	limit   int64
	size    int64
	entries int
}

func (q *quota) addEntry(name string, size int64) error {
	q.entries++
	switch {
	case q.entries > MaxEntries:
		return tooManyEntriesError(name)
	case size < 0 || size > q.limit-q.size:
		return tooLargeError(name, q.limit)
	}
	q.size += size
	return nil
}

func tooManyEntriesError(name string) error {
	return refusalf("%s passes the limit of %d entries", quoteName(name), MaxEntries)
}

func tooLargeError(name string, limit int64) error {
	return refusalf("%s passes the size limit of %d bytes", quoteName(name), limit)
}

func checkPathLimits(name string, depth int) error {
	if depth > maxDepth || len(name) > maxPathBytes {
		return refusalf("%s passes the limit on a path of %d levels and %d bytes",
			quoteName(name), maxDepth, maxPathBytes)
	}
	return nil
}
