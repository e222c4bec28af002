package repository

import (
	"context"
	"fmt"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// MoveFromVolume moves the volume's files to the bucket that has taken its place, so that the volume can be given up.
// One call copies a file and the next deletes it from the volume. So a reader that has just missed the file in the
// bucket still finds it on the volume.
func (r *Repository) MoveFromVolume(ctx context.Context) error {
	if len(r.sites) < 2 || r.sites[1] != r.set.volume {
		return nil
	}
	// The marks of other installations protect the files, so they go first.
	err := r.set.Volume.Walk(ctx, keys.InstallationsFolder, func(mark protocol.ObjectInfo) error {
		return r.move(ctx, mark, mark.Key)
	})
	if err != nil {
		return err
	}
	return r.walkSite(ctx, r.set.Volume, func(file File) error {
		source := protocol.ObjectInfo{Key: file.path, Modified: file.Modified}
		return r.move(ctx, source, keys.Path(file.Key, file.NamespaceUID))
	})
}

func (r *Repository) move(ctx context.Context, source protocol.ObjectInfo, target string) error {
	copied, err := r.current.Stat(ctx, target)
	switch {
	case err == nil && copied.Modified.Unix() >= source.Modified.Unix():
		err = r.set.Volume.Delete(ctx, source.Key)
	case err == nil || protocol.IsNotFound(err):
		err = r.copyFromVolume(ctx, source.Key, target)
	}
	if err != nil {
		return fmt.Errorf("moving %s from the volume to its bucket: %w", source.Key, err)
	}
	return nil
}

func (r *Repository) copyFromVolume(ctx context.Context, source, target string) error {
	content, _, err := r.set.Volume.Open(ctx, source, 0)
	if err != nil {
		return ignoreNotFound(err)
	}
	defer content.Close()
	if _, err := r.current.Put(ctx, target, content, store.PodUploader); err != nil {
		return err
	}
	_, err = r.set.Volume.Size(ctx, source)
	if protocol.IsNotFound(err) {
		// The file was deleted while it was being copied.
		return r.current.Delete(ctx, target)
	}
	return err
}
