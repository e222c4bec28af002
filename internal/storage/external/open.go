package external

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"gocloud.dev/blob"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// S3 allows 10,000 parts, so partSize caps an object there at 78 GiB.
	partSize    = 8 << 20
	partsAtOnce = 2
)

// OpenBucket opens the whole bucket of an s3, gcs or azure location, whatever its key. secretDir holds
// a file for each key of the location's Secret; if it is "", the credentials are the process's own.
func OpenBucket(ctx context.Context, loc *v1alpha1.Location, secretDir string) (*blob.Bucket, error) {
	return openBucket(ctx, loc, access{secret: secretOf(loc, secretDir)})
}

// WriterOptions bounds the memory that an upload takes. To abandon an upload, cancel the writer's
// context before closing it: Close alone, which Bucket.Upload calls on GCS, keeps what was written.
func WriterOptions() *blob.WriterOptions {
	return &blob.WriterOptions{BufferSize: partSize, MaxConcurrency: partsAtOnce, ContentType: "application/octet-stream"}
}

// access is how to log in to a bucket.
type access struct {
	secret secret
	// orAnonymous does without a login if there is no Secret and the process has no credentials. It is
	// for a single read: a server that met a passing fault as it started would stay anonymous for good.
	orAnonymous bool
}

func openBucket(ctx context.Context, loc *v1alpha1.Location, as access) (*blob.Bucket, error) {
	where := loc.Bucket()
	if where == nil {
		return nil, errors.New("the location needs one of s3, gcs and azure")
	}
	if where.Bucket == "" {
		return nil, errors.New("bucket: it is empty")
	}
	endpoint, err := parseEndpoint(where.Endpoint)
	if err != nil {
		return nil, err
	}
	switch {
	case loc.S3 != nil:
		return openS3(ctx, where, endpoint, as)
	case loc.GCS != nil:
		return openGCS(ctx, where.Bucket, endpoint, as)
	default:
		return openAzure(ctx, where.Bucket, endpoint, as)
	}
}

// parseEndpoint returns nil for the provider's own.
func parseEndpoint(endpoint string) (*url.URL, error) {
	if endpoint == "" {
		return nil, nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || !isWeb(u) || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("endpoint: it must be an http or https address, with no login or query; credentials go in secretRef")
	}
	return u, nil
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
