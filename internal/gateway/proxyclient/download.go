package proxyclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/archive"
	"windlass.dev/windlass/internal/view/runtree"
)

// Download saves an artifact or a large value at the path target, which must not exist. It downloads to a temporary
// name first, so nothing appears at target until the content is complete and its checksum is verified.
func (c *Client) Download(ctx context.Context, namespace string, artifact runtree.Artifact, target string) error {
	gateway, err := c.ForNamespace(ctx, namespace)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return fmt.Errorf("creating the folder for the download: %w", err)
	}
	tempPath := filepath.Join(filepath.Dir(target), ".windlass-"+rand.Text())
	defer os.RemoveAll(tempPath)
	err = gateway.Get(ctx, protocol.Blob(*artifact.Blob), func(content io.Reader) error {
		if artifact.Kind == runtree.ArtifactLargeValue {
			return archive.WriteFile(content, tempPath, archive.Options{})
		}
		return archive.Unpack(content, tempPath, archive.Options{})
	})
	if err != nil {
		return err
	}
	if _, err := os.Lstat(target); err == nil {
		return &fs.PathError{Op: "saving", Path: target, Err: fs.ErrExist}
	}
	return os.Rename(tempPath, target)
}

// OpenLog opens a container's archived log. It returns nil if the log has not been archived.
func (c *Client) OpenLog(
	ctx context.Context, namespace string, scope v1alpha1.StorageScope, pod, container string,
) (io.ReadCloser, error) {
	owner, err := keys.ParseOwner(namespace, scope.Owner)
	if err != nil {
		return nil, err
	}
	gateway, err := c.asReader(ctx, protocol.LogsAudience(namespace))
	if err != nil {
		return nil, err
	}
	repositoryName := cmp.Or(scope.Repository, protocol.DefaultRepository)
	content, err := gateway.OpenLog(ctx, repositoryName, owner.LogKey(pod, container))
	if gatewayclient.IsNotFound(err) {
		return nil, nil
	}
	return content, err
}
