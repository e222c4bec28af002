package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/googleapi"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/storage/archive"
)

const downloadsAtOnce = 8

func fetchBucket(ctx context.Context, loc *v1alpha1.Location, s secret, target string) error {
	if err := checkKey(loc); err != nil {
		return err
	}
	bucket, err := openBucket(ctx, loc, access{secret: s, orAnonymous: true})
	if err != nil {
		return err
	}
	defer bucket.Close()
	key := loc.Bucket().Key
	var object *blob.Reader
	if !strings.HasSuffix(key, "/") {
		if object, err = bucket.NewReader(ctx, key, nil); err == nil {
			defer object.Close()
		} else if !isNoObject(err) {
			return err
		}
	}
	// Some stores, SeaweedFS among them, answer for a folder with an empty object.
	if object != nil && object.Size() != 0 {
		return unpack(object, loc.Archive, target)
	}
	// The listing also tells a missing object from a missing bucket, which GCS answers alike.
	objects := bucket.List(&blob.ListOptions{Prefix: folderPrefix(key)})
	first, err := objects.Next(ctx)
	switch {
	case object != nil && (errors.Is(err, io.EOF) || isForbidden(err)):
		return unpack(object, loc.Archive, target)
	case errors.Is(err, io.EOF):
		return ErrNotFound
	case err != nil:
		return fmt.Errorf("listing it as a folder: %w", err)
	case isPacked(loc):
		return errors.New("archive: the key is a folder of objects; name the archive in it, or leave archive out")
	}
	return fetchFolder(ctx, bucket, folderPrefix(key), first, objects, target)
}

// isNoObject asks the SDKs, as gcerrors.NotFound also stands for a missing bucket, a refusal or an unknown host.
func isNoObject(err error) bool {
	_, inS3 := errors.AsType[*types.NoSuchKey](err)
	return inS3 || errors.Is(err, storage.ErrObjectNotExist) || bloberror.HasCode(err, bloberror.BlobNotFound)
}

func isForbidden(err error) bool {
	if gcs, ok := errors.AsType[*googleapi.Error](err); ok {
		return gcs.Code == http.StatusForbidden
	}
	if azure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azure.StatusCode == http.StatusForbidden
	}
	return gcerrors.Code(err) == gcerrors.PermissionDenied
}

func checkKey(loc *v1alpha1.Location) error {
	key := loc.Bucket().Key
	switch {
	case key == "":
		return errors.New("key: it is empty; the whole bucket is `/`")
	case isPacked(loc) && strings.HasSuffix(key, "/"):
		return errors.New("key: an archive is one object, so its key cannot end in `/`")
	}
	return checkStaysInside(key)
}

func checkStaysInside(key string) error {
	if slices.Contains(strings.Split(key, "/"), "..") {
		return fmt.Errorf("%w: the key %q has `..` in it", archive.ErrRefused, key)
	}
	return nil
}

func folderPrefix(key string) string {
	if key == "/" {
		return ""
	}
	return strings.TrimSuffix(key, "/") + "/"
}

func fetchFolder(ctx context.Context, bucket *blob.Bucket, prefix string, first *blob.ListObject, rest *blob.ListIterator, target string) error {
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return err
	}
	defer root.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(downloadsAtOnce)
	for object := first; err == nil && ctx.Err() == nil; object, err = rest.Next(ctx) {
		key := object.Key
		group.Go(func() error { return fetchInto(ctx, bucket, key, root, strings.TrimPrefix(key, prefix)) })
	}
	if errors.Is(err, io.EOF) {
		return group.Wait()
	}
	return cmp.Or(group.Wait(), err, ctx.Err())
}

func fetchInto(ctx context.Context, bucket *blob.Bucket, key string, root *os.Root, name string) error {
	if err := checkStaysInside(key); err != nil {
		return err
	}
	name = path.Join(".", name)
	// Consoles make a folder as an empty object whose key ends in a slash.
	if strings.HasSuffix(key, "/") {
		return root.MkdirAll(name, 0o755)
	}
	object, err := bucket.NewReader(ctx, key, nil)
	if err != nil {
		return err
	}
	defer object.Close()
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	err = consume(object, func(r io.Reader) error {
		_, err := io.Copy(file, r)
		return err
	})
	return errors.Join(err, file.Close())
}
