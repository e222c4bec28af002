package stores

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"
)

// install returns the folder with the given name in the user's cache. The first time, it fills the folder by running
// command(dir). A file lock makes it safe for several test processes to call it at once.
func install(t TB, name string, command func(dir string) []string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	dir := filepath.Join(cache, "windlass", name)
	must(t, os.MkdirAll(filepath.Dir(dir), 0o750))
	lock := flock.New(dir + ".lock")
	must(t, lock.Lock())
	defer lock.Close()

	// The marker is written last, so that an installation that was interrupted is never used.
	marker := filepath.Join(dir, ".installed")
	if _, err := os.Stat(marker); err == nil {
		return dir
	}
	must(t, os.RemoveAll(dir))
	args := command(dir)
	output, err := exec.CommandContext(context.Background(), args[0], args[1:]...).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		t.Fatalf("this test installs %s with %s, which is not on the PATH; install %[2]s first", name, args[0])
	}
	if err != nil {
		t.Fatalf("installing %s: %v\n%s", name, err, output)
	}
	must(t, os.WriteFile(marker, nil, 0o600))
	return dir
}
