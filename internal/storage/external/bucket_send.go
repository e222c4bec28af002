package external

import (
	"cmp"
	"context"
	"io/fs"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// Only small files are uploaded concurrently, because one large file takes all the memory that uploads may use.
	maxSmallFileSize  = 1 << 20
	concurrentUploads = 4
)

func sendBucket(ctx context.Context, location *v1alpha1.Location, secret mountedSecret, path string) error {
	if err := checkKey(location); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	bucket, err := openBucket(ctx, location, bucketAuth{secret: secret})
	if err != nil {
		return err
	}
	defer bucket.Close()
	key := location.Bucket().Key
	switch {
	case info.IsDir() && !isPacked(location):
		return sendFolder(ctx, bucket, folderPrefix(key), path)
	case strings.HasSuffix(key, "/"):
		key = folderPrefix(key) + filepath.Base(path)
	}
	return upload(ctx, bucket, key, location.Archive, path)
}

func sendFolder(ctx context.Context, bucket *blob.Bucket, prefix, dir string) error {
	small, large, err := listRegularFiles(dir)
	if err != nil {
		return err
	}
	send := func(names []string, concurrency int) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(concurrency)
		for _, name := range names {
			group.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return upload(ctx, bucket, prefix+name, v1alpha1.ArchiveNone, filepath.Join(dir, name))
			})
		}
		return group.Wait()
	}
	if err := send(small, concurrentUploads); err != nil {
		return err
	}
	return send(large, 1)
}

// listRegularFiles returns the files in dir, split by size, and refuses anything that is not a file or a folder. It
// runs before the first upload, so that a refused folder leaves nothing in the bucket.
func listRegularFiles(dir string) (small, large []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return notRegularFileError(filepath.Join(dir, name))
		case info.Size() <= maxSmallFileSize:
			small = append(small, name)
		default:
			large = append(large, name)
		}
		return nil
	})
	return small, large, err
}

func upload(ctx context.Context, bucket *blob.Bucket, key string, format v1alpha1.ArchiveFormat, path string) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	options := WriterOptions()
	options.ContentType = cmp.Or(mime.TypeByExtension(filepath.Ext(key)), options.ContentType)
	w, err := bucket.NewWriter(ctx, key, options)
	if err != nil {
		return err
	}
	err = pack(w, format, path)
	if err != nil {
		abandon() // Otherwise Close would keep the incomplete object.
	}
	return cmp.Or(err, w.Close())
}
