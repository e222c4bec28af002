// Package external decides how files are read from and written to places outside Windlass: buckets,
// URLs and git repositories. It takes locations whose expressions are already rendered.
package external

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"windlass.dev/windlass/api/v1alpha1"
)

// ErrNotFound is wrapped when the object, folder, URL or revision does not exist. A missing bucket or
// repository, or a refused login, is another error: an optional input must not hide those.
var ErrNotFound = errors.New("not found")

// Fetch makes the file or folder at target, which must not exist, or else leaves nothing there. It keeps
// its temporary files next to target. secretDir is as for OpenBucket.
func Fetch(ctx context.Context, loc *v1alpha1.Location, secretDir, target string) error {
	if err := checkArchive(loc); err != nil {
		return err
	}
	var fetch func(context.Context, *v1alpha1.Location, secret, string) error
	switch {
	case loc.Bucket() != nil:
		fetch = fetchBucket
	case loc.HTTP != nil:
		fetch = fetchHTTP
	case loc.Git != nil:
		fetch = fetchGit
	default:
		return errors.New("the location needs one of s3, gcs, azure, http and git")
	}
	return describe(loc, secretDir, withRetries(ctx, func() error {
		scratch, err := os.MkdirTemp(filepath.Dir(target), ".fetch-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		content := filepath.Join(scratch, "content")
		if err := fetch(ctx, loc, secretOf(loc, secretDir), content); err != nil {
			return err
		}
		return os.Rename(content, target)
	}))
}

// Send uploads the file or folder at path, and keeps its temporary files in scratchDir. secretDir is as for OpenBucket.
func Send(ctx context.Context, loc *v1alpha1.Location, secretDir, path, scratchDir string) error {
	if err := checkArchive(loc); err != nil {
		return err
	}
	switch {
	case loc.Bucket() != nil:
		return describe(loc, secretDir, sendBucket(ctx, loc, secretOf(loc, secretDir), path))
	case loc.HTTP != nil:
		return describe(loc, secretDir, sendHTTP(ctx, loc, secretOf(loc, secretDir), path, scratchDir))
	}
	return errors.New("to: it needs one of s3, gcs, azure and http; git can only be read")
}

// describe says where an error happened, and masks the location's credentials in it.
func describe(loc *v1alpha1.Location, secretDir string, err error) error {
	err = secretOf(loc, secretDir).mask(err)
	switch {
	case err == nil:
		return nil
	case loc.Bucket() != nil:
		return fmt.Errorf("key %q of bucket %q: %w", loc.Bucket().Key, loc.Bucket().Bucket, err)
	case loc.HTTP != nil:
		return fmt.Errorf("%s: %w", shown(loc.HTTP.URL, "http"), err)
	}
	return fmt.Errorf("%s: %w", shown(loc.Git.URL, "git"), err)
}

// shown leaves out the parts of an address that may hold credentials. If it cannot tell them apart, it gives only the kind.
func shown(address, kind string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return kind
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
