package retention

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

const (
	// formatVersion is the version of the JSON files that this package stores.
	formatVersion = 1
	// maxParallelRequests is how many small requests to a store one operation makes at a time.
	maxParallelRequests = 8
)

// errDamaged means that a stored file is not valid JSON.
var errDamaged = errors.New("it is damaged")

// jsonFile is one of the files that this package stores.
type jsonFile interface {
	storedEntry | hold | absenceMarker
}

func writeJSON[T jsonFile](ctx context.Context, files store.Store, key string, content T) error {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // Cached outputs must come back byte for byte.
	if err := encoder.Encode(content); err != nil {
		return fmt.Errorf("encoding %s: %w", key, err)
	}
	_, err := files.Put(ctx, key, &data, store.ManagerUploader)
	return err
}

func readJSON[T jsonFile](ctx context.Context, files store.Store, key string) (T, error) {
	var content T
	reader, _, err := files.Open(ctx, key, 0)
	if err != nil {
		return content, err
	}
	defer reader.Close()
	data, err := io.ReadAll(reader)
	if err != nil {
		return content, fmt.Errorf("reading %s: %w", key, err)
	}
	if err := json.Unmarshal(data, &content); err != nil {
		return content, fmt.Errorf("reading %s: %w", key, errDamaged)
	}
	return content, nil
}

func unknownVersionError(key string, version int) error {
	return fmt.Errorf("%s has version %d, which this gateway does not know", key, version)
}

// DeleteAll deletes the objects in a folder for which shouldDelete returns true. It deletes several at a time, but
// calls shouldDelete from only one goroutine.
func DeleteAll(ctx context.Context, files store.Store, folder string, shouldDelete func(key string) bool) error {
	deletions, ctx := errgroup.WithContext(ctx)
	deletions.SetLimit(maxParallelRequests)
	walkErr := files.Walk(ctx, folder, func(object protocol.ObjectInfo) error {
		if shouldDelete(object.Key) {
			deletions.Go(func() error { return files.Delete(ctx, object.Key) })
		}
		return ctx.Err()
	})
	// A failed deletion cancels the walk, so its error is the more useful one.
	return cmp.Or(deletions.Wait(), walkErr)
}
