package proxyclient

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/archive"
	"windlass.dev/windlass/internal/view/runtree"
)

// Download writes an artifact or a large value at a path that is free. Nothing appears there until it
// is whole and its checksum is right.
func (g *Client) Download(ctx context.Context, namespace string, artifact runtree.Artifact, target string) error {
	client, err := g.ForNamespace(ctx, namespace)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	partial := filepath.Join(filepath.Dir(target), ".windlass-"+rand.Text())
	defer os.RemoveAll(partial)
	err = client.Get(ctx, protocol.Blob(*artifact.Blob), func(content io.Reader) error {
		if artifact.Kind == runtree.ArtifactLargeValue {
			return archive.WriteFile(content, partial, archive.Options{})
		}
		return archive.Unpack(content, partial, archive.Options{})
	})
	if err != nil {
		return err
	}
	if _, err := os.Lstat(target); err == nil {
		return &fs.PathError{Op: "saving", Path: target, Err: fs.ErrExist}
	}
	return os.Rename(partial, target)
}
