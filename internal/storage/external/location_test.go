package external

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestMain(m *testing.M) {
	retryBackoff.Duration = time.Millisecond
	os.Exit(m.Run())
}

// tree maps paths to content. "-> x" is a link, content that starts with "#!" is executable, and a path that ends in
// "/" is an empty folder. A single file has the path ".".
type tree map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) write(t *testing.T) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "out")
	for name, content := range files {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case strings.HasSuffix(name, "/"):
			must(t, os.MkdirAll(path, 0o755))
		case strings.HasPrefix(content, "-> "):
			must(t, os.Symlink(content[3:], path))
		case strings.HasPrefix(content, "#!"):
			must(t, os.WriteFile(path, []byte(content), 0o755))
		default:
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return root
}

func (files tree) expectAt(t *testing.T, root string) {
	t.Helper()
	got := tree{}
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		name, _ := filepath.Rel(root, path)
		switch {
		case name == ".git":
			return fs.SkipDir
		case entry.IsDir():
			if inside, _ := os.ReadDir(path); len(inside) == 0 {
				got[name+"/"] = ""
			}
		case entry.Type() == fs.ModeSymlink:
			to, _ := os.Readlink(path)
			got[name] = "-> " + to
		default:
			content, _ := os.ReadFile(path)
			got[name] = string(content)
			if info, _ := entry.Info(); (info.Mode()&0o100 != 0) != strings.HasPrefix(got[name], "#!") {
				t.Errorf("%s has the mode %s", name, info.Mode())
			}
		}
		return nil
	}))
	if !maps.Equal(got, files) {
		t.Errorf("got %.80q, want %.80q", got, files)
	}
}

// fetch also checks that nothing is left but the target, and not even that after a failure.
func fetch(t *testing.T, location *v1alpha1.Location, secretDir string) (string, error) {
	t.Helper()
	scratch := t.TempDir()
	target := filepath.Join(scratch, "in")
	err := Fetch(t.Context(), location, secretDir, target)
	if left, _ := os.ReadDir(scratch); len(left) > 1 || (len(left) == 1) != (err == nil) {
		t.Errorf("left %v after the error %v", left, err)
	}
	return target, err
}

func expectFetch(t *testing.T, location *v1alpha1.Location, secretDir string, want tree) string {
	t.Helper()
	target, err := fetch(t, location, secretDir)
	must(t, err)
	want.expectAt(t, target)
	return target
}

func send(t *testing.T, location *v1alpha1.Location, secretDir string, files tree) error {
	t.Helper()
	scratch := t.TempDir()
	err := Send(t.Context(), location, secretDir, files.write(t), scratch)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left %v", left)
	}
	return err
}

// secretValue is in every credential that a message must not show.
const secretValue = "hunter2"

// expectFailure expects an error that contains says and no secret. It must not be ErrNotFound, which an optional
// input would ignore.
func expectFailure(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || errors.Is(err, ErrNotFound) ||
		!strings.Contains(err.Error(), says) || strings.Contains(err.Error(), secretValue) {
		t.Errorf("got %v, want a failure with %q", err, says)
	}
}

func expectNotFound(t *testing.T, err error, says string) {
	t.Helper()
	if !errors.Is(err, ErrNotFound) ||
		!strings.Contains(err.Error(), says) || strings.Contains(err.Error(), secretValue) {
		t.Errorf("got %v, want ErrNotFound with %q", err, says)
	}
}

var richTree = tree{"bin/run": "#!/bin/sh", "link": "-> bin/run", "empty/": "", "naïve name.txt": "text"}

func TestMalformedLocations(t *testing.T) {
	for says, location := range map[string]v1alpha1.Location{
		"needs one of":        {},
		`"Rar" is none of`:    {HTTP: &v1alpha1.HTTPLocation{}, Archive: "Rar"},
		"is not packed":       {Git: &v1alpha1.GitLocation{}, Archive: v1alpha1.ArchiveTar},
		"depth:":              {Git: &v1alpha1.GitLocation{Depth: -1}},
		"key: it is empty":    {S3: &v1alpha1.BucketLocation{Bucket: "b"}},
		"cannot end in":       {S3: &v1alpha1.BucketLocation{Bucket: "b", Key: "k/"}, Archive: v1alpha1.ArchiveZip},
		"bucket: it is empty": {GCS: &v1alpha1.BucketLocation{Key: "k"}},
		"Azure needs":         {Azure: &v1alpha1.BucketLocation{Bucket: "b", Key: "k"}},
		"no login or query": {
			Azure: &v1alpha1.BucketLocation{Bucket: "b", Key: "k", Endpoint: "127.0.0.1?sig=" + secretValue},
		},
		"http or https address": {HTTP: &v1alpha1.HTTPLocation{URL: "user:" + secretValue + "@127.0.0.1/a"}},
	} {
		_, err := fetch(t, &location, t.TempDir())
		expectFailure(t, err, says)
	}
	expectFailure(t, send(t, &v1alpha1.Location{Git: &v1alpha1.GitLocation{}}, "", richTree), "git can only be read")
}
