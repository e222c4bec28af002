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
	// Only small files go up side by side, as a large one takes all the memory that there is for uploads.
	smallFile     = 1 << 20
	uploadsAtOnce = 4
)

func sendBucket(ctx context.Context, loc *v1alpha1.Location, s secret, path string) error {
	if err := checkKey(loc); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	bucket, err := openBucket(ctx, loc, access{secret: s})
	if err != nil {
		return err
	}
	defer bucket.Close()
	key := loc.Bucket().Key
	switch {
	case info.IsDir() && !isPacked(loc):
		return sendFolder(ctx, bucket, folderPrefix(key), path)
	case strings.HasSuffix(key, "/"):
		key = folderPrefix(key) + filepath.Base(path)
	}
	return upload(ctx, bucket, key, loc.Archive, path)
}

func sendFolder(ctx context.Context, bucket *blob.Bucket, prefix, dir string) error {
	small, large, err := regularFiles(dir)
	if err != nil {
		return err
	}
	send := func(names []string, atOnce int) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(atOnce)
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
	if err := send(small, uploadsAtOnce); err != nil {
		return err
	}
	return send(large, 1)
}

// regularFiles looks at all of dir before any of it is sent, so that a folder that is refused leaves nothing behind.
func regularFiles(dir string) (small, large []string, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return needsArchive(filepath.Join(dir, name))
		case info.Size() <= smallFile:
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
	if err = pack(w, format, path); err != nil {
		abandon()
	}
	return cmp.Or(err, w.Close())
}
