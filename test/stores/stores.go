// Package stores starts real servers for the tests of storage code: emulators of S3, Google Cloud Storage and Azure
// Blob Storage, and PostgreSQL. Each emulator is installed in the user's cache folder when it is first needed, and
// listens only on loopback. Every server stops when the test that started it ends.
package stores

import (
	"os"
	"path/filepath"
)

// TB is the part of testing.TB that this package needs. GinkgoT() also implements it.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	TempDir() string
}

// Bucket is an empty bucket in a server of its own.
type Bucket struct {
	Endpoint, Name string
	// Secret is the data of a Secret with credentials that may read and write the bucket.
	Secret map[string]string
}

// SecretDir writes the bucket's Secret to a new folder, and returns the folder's path.
func (b Bucket) SecretDir(t TB) string {
	t.Helper()
	return SecretDir(t, b.Secret)
}

// SecretDir returns a new folder with a file for each key of the data, like a Secret that is mounted in a pod.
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
