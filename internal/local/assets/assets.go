// Package assets decides where local mode gets etcd and kube-apiserver from.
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
	// EnvVar is the variable that names a folder with the programs, as it does for envtest.
	EnvVar = "KUBEBUILDER_ASSETS"

	minorVersion = "1.34"
	condaVersion = minorVersion + ".3"

	lockRetry = 100 * time.Millisecond
)

// Find returns a folder that holds etcd and kube-apiserver: the one that Env names, or else one in
// the user's cache, which it fills the first time. Several processes may call it at once.
func Find(ctx context.Context, notices io.Writer) (string, error) {
	if dir := os.Getenv(EnvVar); dir != "" {
		if err := check(dir); err != nil {
			return "", fmt.Errorf("%w; set %s to a folder with both programs, or unset it to have them downloaded", err, EnvVar)
		}
		return filepath.Abs(dir)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "windlass", "kubernetes-"+minorVersion)
	// bin is a link that is made last, so that a download that was cut short is never used.
	bin := filepath.Join(dir, "bin")
	if check(bin) == nil {
		return bin, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	fmt.Fprintf(notices, "Downloading etcd and kube-apiserver %s into %s; this happens once.\n", minorVersion, dir)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return "", err
	}
	defer lock.Close()
	if check(bin) == nil {
		return bin, nil
	}
	if err := fill(ctx, dir, bin); err != nil {
		return "", fmt.Errorf("%w; to do without a download, set %s to a folder with both programs", err, EnvVar)
	}
	return bin, nil
}

func check(dir string) error {
	for _, program := range []string{"etcd", "kube-apiserver"} {
		if _, err := os.Stat(filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

func fill(ctx context.Context, dir, bin string) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o750)); err != nil {
		return err
	}
	fetch := fromEnvtest
	if _, err := exec.LookPath("micromamba"); err == nil {
		fetch = fromCondaForge
	}
	programs, err := fetch(ctx, dir)
	if err != nil {
		return err
	}
	return errors.Join(os.Symlink(programs, bin), check(bin))
}

func fromCondaForge(ctx context.Context, dir string) (string, error) {
	prefix := filepath.Join(dir, "conda")
	install := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaVersion, "etcd")
	if output, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("micromamba: %w: %s", err, bytes.TrimSpace(output))
	}
	return filepath.Join(prefix, "bin"), nil
}

// fromEnvtest uses envtest's download, which is only to be had as the first step of a start. Here
// the start gets no further than having etcd print its version, which shows that the download is whole.
func fromEnvtest(ctx context.Context, dir string) (string, error) {
	var version bytes.Buffer
	etcd := &envtest.Etcd{Out: &version, DataDir: dir}
	etcd.Configure().Enable("version")
	plane := &envtest.Environment{
		ControlPlane:                envtest.ControlPlane{Etcd: etcd},
		UseExistingCluster:          new(false),
		DownloadBinaryAssets:        true,
		DownloadBinaryAssetsVersion: minorVersion,
		BinaryAssetsDirectory:       dir,
	}
	ended := make(chan error, 1)
	go func() {
		_, err := plane.Start()
		ended <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-ended:
		if version.Len() == 0 {
			return "", err
		}
		return filepath.Dir(etcd.Path), nil
	}
}
