// Package assets finds the etcd and kube-apiserver programs for local mode, and downloads them the first time.
// Package local calls it.
package assets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	// EnvVar is the variable that names a folder with both programs. envtest uses the same variable.
	EnvVar = "KUBEBUILDER_ASSETS"

	minorVersion = "1.34"
	condaVersion = minorVersion + ".3"

	lockRetryDelay = 100 * time.Millisecond
)

// Find returns a folder that holds etcd and kube-apiserver. That is the folder that EnvVar names or, if it is not set,
// a folder in the user's cache, which Find fills on first use. Several processes can call Find at the same time.
func Find(ctx context.Context, notices io.Writer) (string, error) {
	if dir := os.Getenv(EnvVar); dir != "" {
		if err := checkPrograms(dir); err != nil {
			return "", fmt.Errorf("%w; set %s to a folder with both programs, or unset it to have them downloaded",
				err, EnvVar)
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding the cache folder: %w", err)
	}
	dir := filepath.Join(cache, "windlass", "kubernetes-"+minorVersion)
	// bin is a symlink that is created last, so that an interrupted download is never used.
	bin := filepath.Join(dir, "bin")
	if checkPrograms(bin) == nil {
		return bin, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	fmt.Fprintf(notices, "Downloading etcd and kube-apiserver %s into %s; this happens once.\n", minorVersion, dir)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetryDelay); err != nil {
		return "", fmt.Errorf("waiting for another download: %w", err)
	}
	defer lock.Close()
	if checkPrograms(bin) == nil {
		return bin, nil // Another process has downloaded them in the meantime.
	}
	if err := download(ctx, dir, bin); err != nil {
		return "", fmt.Errorf("%w; to do without a download, set %s to a folder with both programs", err, EnvVar)
	}
	return bin, nil
}

func checkPrograms(dir string) error {
	for _, program := range []string{"etcd", "kube-apiserver"} {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

// download replaces dir with a fresh download, and links bin to the folder that has the programs.
func download(ctx context.Context, dir, bin string) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o750)); err != nil {
		return err
	}
	fetch := downloadWithEnvtest
	if _, err := exec.LookPath("micromamba"); err == nil {
		fetch = downloadFromCondaForge
	}
	programs, err := fetch(ctx, dir)
	if err != nil {
		return err
	}
	return errors.Join(os.Symlink(programs, bin), checkPrograms(bin))
}

func downloadFromCondaForge(ctx context.Context, dir string) (string, error) {
	prefix := filepath.Join(dir, "conda")
	install := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaVersion, "etcd")
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w: %s", err, bytes.TrimSpace(output))
	}
	return filepath.Join(prefix, "bin"), nil
}

// downloadWithEnvtest uses envtest's downloader, which is only available as the first step of Environment.Start. So it
// starts an environment whose etcd just prints its version and exits. That output shows that the download worked.
func downloadWithEnvtest(ctx context.Context, dir string) (string, error) {
	var version bytes.Buffer
	etcd := &envtest.Etcd{Out: &version, DataDir: dir}
	etcd.Configure().Enable("version")
	environment := &envtest.Environment{
		ControlPlane:                envtest.ControlPlane{Etcd: etcd},
		UseExistingCluster:          new(false),
		DownloadBinaryAssets:        true,
		DownloadBinaryAssetsVersion: minorVersion,
		BinaryAssetsDirectory:       dir,
	}
	done := make(chan error, 1)
	go func() {
		_, err := environment.Start()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if version.Len() == 0 {
			return "", err
		}
		return filepath.Dir(etcd.Path), nil
	}
}
