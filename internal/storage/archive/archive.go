// Package archive packs and unpacks the files of artifacts. It decides what of
// a file survives (name, content, permission bits, a link's text; not owners or
// times), and what an archive may do to the folder that it is extracted into.
//
// It is linked into the runner, so it imports only the standard library and
// the compressors.
package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
)

const (
	// MaxSize is the default cap on the expanded bytes of one archive.
	MaxSize = 256 << 30
	// MaxEntries is the cap on the files, folders and links of one archive.
	MaxEntries = 2_000_000

	// Every folder above an entry is held open, with its name.
	maxDepth = 512
	maxName  = 32 << 10

	bufferSize = 256 << 10

	defaultFileMode   fs.FileMode = 0o644
	defaultFolderMode fs.FileMode = 0o755
)

// ErrRefused is wrapped by every error that is the fault of the archive or,
// when packing, of the files, so that trying again will not help. Errors of the
// reader, the writer and the disk do not wrap it, nor does a missing path.
var ErrRefused = errors.New("refused")

// Options says how files are written.
type Options struct {
	// Mode replaces the permission bits of every regular file.
	Mode *fs.FileMode
	// SizeLimit caps the expanded bytes. Zero means MaxSize.
	SizeLimit int64
}

func (o Options) fileMode(own fs.FileMode) fs.FileMode {
	if o.Mode != nil {
		return o.Mode.Perm()
	}
	return own.Perm()
}

func (o Options) limit() int64 { return cmp.Or(o.SizeLimit, MaxSize) }

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrRefused, fmt.Errorf(format, args...))
}

// quote makes a name of any bytes and any length fit for a message.
func quote(name string) string {
	const keep = 100
	if len(name) > 2*keep {
		name = name[:keep] + "..." + name[len(name)-keep:]
	}
	return strconv.Quote(name)
}

// bare drops the path from an error of the file system, because it is raw
// bytes and often only the last part. The caller names the entry instead.
func bare(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Op, e.Err)
	}
	return err
}

// quota holds an archive to the caps. Packing uses it too, so that nothing is
// stored that could not be unpacked.
type quota struct {
	limit   int64
	size    int64
	entries int
}

func (q *quota) take(name string, size int64) error {
	q.entries++
	switch {
	case q.entries > MaxEntries:
		return tooMany(name)
	case size < 0 || size > q.limit-q.size:
		return tooLarge(name, q.limit)
	}
	q.size += size
	return nil
}

func tooMany(name string) error {
	return refuse("%s passes the limit of %d entries", quote(name), MaxEntries)
}

func tooLarge(name string, limit int64) error {
	return refuse("%s passes the size limit of %d bytes", quote(name), limit)
}

func checkPath(name string, depth int) error {
	if depth > maxDepth || len(name) > maxName {
		return refuse("%s passes the limit on a path of %d levels and %d bytes", quote(name), maxDepth, maxName)
	}
	return nil
}
