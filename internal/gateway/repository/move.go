package repository

import (
	"context"
	"fmt"
	"slices"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// MoveFromVolume moves the files on the volume to the bucket that has replaced it, so that the volume can be given up.
// It does nothing for any other repository.
//
// A file takes two calls to move: the first copies it, and the next deletes it from the volume. So a reader that looked
// in the bucket just before the copy still finds the file on the volume.
func (r *Repository) MoveFromVolume(ctx context.Context) error {
	if !slices.Contains(r.previous, r.set.volumeLocation) {
		return nil
	}
	// The markers of other installations protect those installations' files from sweeps, so they are moved first.
	err := r.set.Volume.Walk(ctx, keys.InstallationsFolder, func(marker protocol.ObjectInfo) error {
		return r.moveFile(ctx, marker, marker.Key)
	})
	if err != nil {
		return err
	}
	return r.walkBackend(ctx, r.set.Volume, func(file File) error {
		source := protocol.ObjectInfo{Key: file.path, Modified: file.Modified}
		return r.moveFile(ctx, source, keys.Path(file.Key, file.NamespaceUID))
	})
}

// moveFile deletes a file from the volume if the bucket has an up-to-date copy, and otherwise makes that copy.
func (r *Repository) moveFile(ctx context.Context, source protocol.ObjectInfo, targetPath string) error {
	target, err := r.backend.Stat(ctx, targetPath)
	switch {
	case err == nil && target.Modified.Unix() >= source.Modified.Unix():
		err = r.set.Volume.Delete(ctx, source.Key)
	case err == nil || protocol.IsNotFound(err):
		err = r.copyFromVolume(ctx, source.Key, targetPath)
	}
	if err != nil {
		return fmt.Errorf("moving %s from the volume to its bucket: %w", source.Key, err)
	}
	return nil
}

func (r *Repository) copyFromVolume(ctx context.Context, sourcePath, targetPath string) error {
	content, _, err := r.set.Volume.Open(ctx, sourcePath, 0)
	if err != nil {
		return protocol.IgnoreNotFound(err)
	}
	defer content.Close()
	if _, err := r.backend.Put(ctx, targetPath, content, store.PodUploader); err != nil {
		return err
	}
	_, err = r.set.Volume.Size(ctx, sourcePath)
	if protocol.IsNotFound(err) {
		// The file was deleted while it was being copied, so the copy must go too.
		return r.backend.Delete(ctx, targetPath)
	}
	return err
}
