package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// tempSuffix is how fileblob ends the name of a file that it has not committed.
const tempSuffix = ".tmp"

// A shared volume keeps one part in spareShare free, up to maxSpare bytes. Pods leave as much again for logs,
// since a run that has filled the volume is not deleted before its logs are archived.
const spareShare, maxSpare = 20, 256 << 20

// Volume is the store in a folder, which no other process may write to.
type Volume struct {
	// SharedWithHistory leaves some room free for history. Without it no run could be recorded, nor so be deleted to make room.
	SharedWithHistory bool

	dir   string
	files *blob.Bucket

	// mutex guards writing, and keeps a folder from being removed between its making and its first file.
	mutex sync.Mutex
	// writing has the temporary files of the uploads under way.
	writing map[string]bool
}

// OpenVolume returns the store in a folder, which it makes if need be.
func OpenVolume(dir string) (*Volume, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	files, err := fileblob.OpenBucket(dir, &fileblob.Options{
		CreateDir: true, DirFileMode: 0o770, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
	})
	return &Volume{dir: dir, files: files, writing: map[string]bool{}}, err
}

// Put implements Store.
func (v *Volume) Put(ctx context.Context, key string, body io.Reader, lane Uploader) (int64, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	writer, file, err := v.create(ctx, key)
	if err != nil {
		return 0, v.explain(key, err)
	}
	defer v.release(file.Name())
	size, readErr, err := Copy(sparing{Writer: writer, volume: v, lane: lane}, body)
	if readErr == nil && err == nil {
		err = file.Sync()
	}
	if readErr != nil || err != nil {
		abandon()
	}
	if err = errors.Join(err, writer.Close()); readErr != nil {
		return 0, readErr
	}
	if err == nil {
		err = syncFolder(filepath.Dir(file.Name()))
	}
	return size, v.explain(key, err)
}

// sparing is a writer for which a shared volume is full a little early.
type sparing struct {
	io.Writer
	volume *Volume
	lane   Uploader
}

func (s sparing) Write(data []byte) (int, error) {
	var disk syscall.Statfs_t
	if s.volume.SharedWithHistory && syscall.Statfs(s.volume.dir, &disk) == nil && disk.Blocks > 0 {
		spare := min(maxSpare, disk.Blocks*uint64(disk.Bsize)/spareShare)
		if s.lane == PodUploader {
			spare *= 2
		}
		if disk.Bavail*uint64(disk.Bsize) < spare+uint64(len(data)) {
			return 0, syscall.ENOSPC
		}
	}
	return s.Writer.Write(data)
}

func (v *Volume) create(ctx context.Context, key string) (writer *blob.Writer, file *os.File, err error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	writer, err = v.files.NewWriter(ctx, key, &blob.WriterOptions{
		DisableContentTypeDetection: true,
		BeforeWrite: func(as func(any) bool) error {
			as(&file)
			return nil
		},
	})
	if err == nil {
		v.writing[file.Name()] = true
	}
	return writer, file, err
}

// release ends an upload. fileblob leaves the temporary file if closing it fails, as it can on NFS.
func (v *Volume) release(temp string) {
	_ = os.Remove(temp) // as a rule it is gone
	v.mutex.Lock()
	defer v.mutex.Unlock()
	delete(v.writing, temp)
	v.prune(filepath.Dir(temp))
}

// prune removes a folder and those above it, as far as they are empty. The caller holds the mutex.
func (v *Volume) prune(dir string) {
	for len(dir) > len(v.dir) && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
}

// syncFolder makes a file's new name last through a loss of power.
func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // some network file systems cannot, and have no need to
	return folder.Close()
}

// Open implements Store.
func (v *Volume) Open(ctx context.Context, key string, offset int64) (io.ReadCloser, int64, error) {
	reader, err := v.files.NewRangeReader(ctx, key, offset, -1, nil)
	if err != nil {
		return nil, 0, v.explainRead(key, err)
	}
	if offset > 0 && offset >= reader.Size() {
		return nil, 0, errors.Join(ErrRange, reader.Close())
	}
	return reader, reader.Size(), nil
}

// Size implements Store.
func (v *Volume) Size(ctx context.Context, key string) (int64, error) {
	object, err := v.Stat(ctx, key)
	return object.Size, err
}

// Stat implements Backend.
func (v *Volume) Stat(ctx context.Context, key string) (protocol.ObjectInfo, error) {
	attributes, err := v.files.Attributes(ctx, key)
	if err != nil {
		return protocol.ObjectInfo{}, v.explainRead(key, err)
	}
	return protocol.ObjectInfo{Key: key, Size: attributes.Size, Modified: attributes.ModTime}, nil
}

// Delete implements Store.
func (v *Volume) Delete(ctx context.Context, key string) error {
	if err := ignoreAbsent(v.files.Delete(ctx, key)); err != nil {
		return v.explain(key, err)
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.prune(filepath.Dir(filepath.Join(v.dir, key)))
	return nil
}

// Walk implements Store. fileblob's own listing starts over for each page, and passes over a folder
// that it cannot read, which would make a hold look absent.
func (v *Volume) Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error {
	return filepath.WalkDir(filepath.Join(v.dir, folder), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(path, tempSuffix) {
			return errors.Join(v.explain(folder, ignoreAbsent(err)), ctx.Err())
		}
		info, err := entry.Info()
		if err != nil {
			return v.explain(folder, ignoreAbsent(err))
		}
		key := filepath.ToSlash(path[len(v.dir)+1:])
		return visit(protocol.ObjectInfo{Key: key, Size: info.Size(), Modified: info.ModTime()})
	})
}

// RemoveTempFiles removes what a gateway that was killed has left: temporary files, and empty folders.
func (v *Volume) RemoveTempFiles(ctx context.Context) error {
	var folders []string
	err := filepath.WalkDir(v.dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir():
			folders = append(folders, path)
		case strings.HasSuffix(path, tempSuffix):
			v.mutex.Lock()
			defer v.mutex.Unlock()
			if !v.writing[path] {
				err = os.Remove(path)
			}
		}
		return errors.Join(ignoreAbsent(err), ctx.Err())
	})
	for _, folder := range slices.Backward(folders) {
		v.mutex.Lock()
		v.prune(folder)
		v.mutex.Unlock()
	}
	return err
}

func ignoreAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (v *Volume) explainRead(key string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return NewNotFoundError(protocol.DefaultRepository, key)
	}
	return v.explain(key, err)
}

func (v *Volume) explain(key string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return protocol.Errorf(http.StatusInsufficientStorage, "repository %s is full: delete runs or retained artifacts that are no longer needed, "+
			"or have an administrator enlarge the claim windlass-gateway or add a bucket", protocol.DefaultRepository)
	}
	return fmt.Errorf("the volume of repository %s has failed at %s: %w", protocol.DefaultRepository, key, err)
}
