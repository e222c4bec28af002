package store

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	"golang.org/x/sync/semaphore"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/external"
)

const (
	// A large upload takes 20 to 30 MiB, for the parts that are on their way.
	podUploads     = 4
	managerUploads = 2
	// A small upload is in memory before it is sent, and waits for no large one.
	smallUploads = 16
	smallSize    = 64 << 10

	pageSize = 1000
	// The providers' clients would wait for ever on a store that has stopped answering.
	answerTimeout = time.Minute
	partTimeout   = 5 * time.Minute
)

// Bucket is the store below a prefix of a bucket.
type Bucket struct {
	name    string
	objects *blob.Bucket
	small   *semaphore.Weighted
	lanes   map[Uploader]*semaphore.Weighted
}

// NewBucket returns the store of a named repository. A prefix is empty, or ends in a slash.
func NewBucket(name string, objects *blob.Bucket, prefix string) *Bucket {
	return &Bucket{
		name: name, objects: blob.PrefixedBucket(objects, prefix), small: semaphore.NewWeighted(smallUploads),
		lanes: map[Uploader]*semaphore.Weighted{PodUploader: semaphore.NewWeighted(podUploads), ManagerUploader: semaphore.NewWeighted(managerUploads)},
	}
}

// Put implements Store.
func (b *Bucket) Put(ctx context.Context, key string, body io.Reader, lane Uploader) (int64, error) {
	head, turns, options := make([]byte, smallSize), b.lanes[lane], external.WriterOptions()
	n, err := fill(head, body)
	switch {
	case err == nil:
		body = io.MultiReader(bytes.NewReader(head), body)
	case errors.Is(err, io.EOF):
		body, turns, options.BufferSize = bytes.NewReader(head[:n]), b.small, smallSize
	default:
		return 0, err
	}
	if client := new(s3.Client); b.objects.As(&client) {
		frugal(client, options)
		body = &limited{body: body, left: s3MaxSize, excess: protocol.Errorf(http.StatusRequestEntityTooLarge,
			"repository %s takes at most %d GiB in one artifact: split it, or pass it in a volume claim", b.name, s3MaxSize>>30)}
	}
	if err := turns.Acquire(ctx, 1); err != nil {
		return 0, b.explain(err)
	}
	defer turns.Release(1)

	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	writer, err := b.objects.NewWriter(ctx, key, options)
	if err != nil {
		return 0, b.explain(err)
	}
	timed := timedWriter{writer, abandon}
	size, readErr, err := Copy(timed, body)
	if readErr != nil || err != nil {
		abandon() // or Close would keep the part for the whole
	}
	if closeErr := timed.Close(); err == nil {
		err = closeErr
	}
	if readErr != nil {
		return 0, readErr
	}
	return size, b.explain(err)
}

// timedWriter gives up on a store that takes nothing more.
type timedWriter struct {
	writer  *blob.Writer
	abandon func()
}

func (t timedWriter) Write(data []byte) (int, error) {
	defer time.AfterFunc(partTimeout, t.abandon).Stop()
	return t.writer.Write(data)
}

func (t timedWriter) Close() error {
	defer time.AfterFunc(partTimeout, t.abandon).Stop()
	return t.writer.Close()
}

// Open implements Store.
func (b *Bucket) Open(ctx context.Context, key string, offset int64) (io.ReadCloser, int64, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer time.AfterFunc(answerTimeout, abandon).Stop()
	reader, err := b.objects.NewRangeReader(ctx, key, offset, -1, nil)
	if err != nil {
		abandon()
		return nil, 0, b.explainRead(key, err)
	}
	return timedReader{reader, abandon}, reader.Size(), nil
}

// timedReader gives up on a store that sends nothing more.
type timedReader struct {
	reader  *blob.Reader
	abandon func()
}

func (t timedReader) Read(data []byte) (int, error) {
	defer time.AfterFunc(answerTimeout, t.abandon).Stop()
	return t.reader.Read(data)
}

func (t timedReader) Close() error {
	defer t.abandon()
	return t.reader.Close()
}

// Size implements Store.
func (b *Bucket) Size(ctx context.Context, key string) (int64, error) {
	object, err := b.Stat(ctx, key)
	return object.Size, err
}

// Stat implements Backend.
func (b *Bucket) Stat(ctx context.Context, key string) (protocol.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	attributes, err := b.objects.Attributes(ctx, key)
	if err != nil {
		return protocol.ObjectInfo{}, b.explainRead(key, err)
	}
	return protocol.ObjectInfo{Key: key, Size: attributes.Size, Modified: attributes.ModTime}, nil
}

// Delete implements Store.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := b.explainRead(key, b.objects.Delete(ctx, key)); !protocol.IsNotFound(err) {
		return err
	}
	return nil
}

// Walk implements Store.
func (b *Bucket) Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		limited, cancel := context.WithTimeout(ctx, answerTimeout)
		page, next, err := b.objects.ListPage(limited, token, pageSize, &blob.ListOptions{Prefix: folder})
		cancel()
		if err != nil {
			return b.explain(err)
		}
		for _, object := range page {
			if err := visit(protocol.ObjectInfo{Key: object.Key, Size: object.Size, Modified: object.ModTime}); err != nil {
				return err
			}
		}
		token = next
	}
	return nil
}
