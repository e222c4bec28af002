// Package stores decides which real servers stand in for a cloud in tests. Each is installed in the
// user's cache on first use, listens only on loopback, and stops when the test that started it ends.
package stores

import (
	"os"
	"path/filepath"
)

// TB is the part of testing.TB that this package needs. GinkgoT() has it too.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	TempDir() string
}

// Bucket is an empty bucket in a server of its own.
type Bucket struct {
	Endpoint, Name string
	// Secret is the data of a Secret that may read and write it.
	Secret map[string]string
}

// SecretDir writes the bucket's Secret to a new folder, and returns that.
func (b Bucket) SecretDir(t TB) string {
	t.Helper()
	return SecretDir(t, b.Secret)
}

// SecretDir returns a new folder with a file for each key, as a mounted Secret has.
func SecretDir(t TB, data map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for key, value := range data {
		must(t, os.WriteFile(filepath.Join(dir, key), []byte(value), 0o600))
	}
	return dir
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
