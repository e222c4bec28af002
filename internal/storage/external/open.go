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
	// partSize is the size of each part of an upload. S3 allows 10,000 parts, so an object there can have 78 GiB.
	partSize        = 8 << 20
	concurrentParts = 2
)

// OpenBucket opens the whole bucket of an s3, gcs or azure location, and ignores the location's key. secretDir is the
// folder in which the location's Secret is mounted. If it is empty, the process's own credentials are used.
func OpenBucket(ctx context.Context, location *v1alpha1.Location, secretDir string) (*blob.Bucket, error) {
	return openBucket(ctx, location, bucketAuth{secret: newMountedSecret(location, secretDir)})
}

// WriterOptions returns the options that bound the memory of an upload. To abandon an upload, cancel the writer's
// context before closing the writer. Closing alone keeps what was written so far, and that is all that Bucket.Upload
// does on GCS.
func WriterOptions() *blob.WriterOptions {
	return &blob.WriterOptions{
		BufferSize:     partSize,
		MaxConcurrency: concurrentParts,
		ContentType:    "application/octet-stream",
	}
}

// bucketAuth says how to authenticate to a bucket.
type bucketAuth struct {
	secret mountedSecret
	// allowAnonymous falls back to anonymous access if there is no Secret and the process has no credentials. Use it
	// only for a single download: a server that failed to get its credentials at startup would stay anonymous.
	allowAnonymous bool
}

func openBucket(ctx context.Context, location *v1alpha1.Location, auth bucketAuth) (*blob.Bucket, error) {
	bucket := location.Bucket()
	if bucket == nil {
		return nil, errors.New("the location needs one of s3, gcs and azure")
	}
	if bucket.Bucket == "" {
		return nil, errors.New("bucket: it is empty")
	}
	endpoint, err := parseEndpoint(bucket.Endpoint)
	if err != nil {
		return nil, err
	}
	switch {
	case location.S3 != nil:
		return openS3(ctx, bucket, endpoint, auth)
	case location.GCS != nil:
		return openGCS(ctx, bucket.Bucket, endpoint, auth)
	default:
		return openAzure(ctx, bucket.Bucket, endpoint, auth)
	}
}

// parseEndpoint parses a bucket's endpoint. It returns nil for an empty one, which means the provider's default.
func parseEndpoint(endpoint string) (*url.URL, error) {
	if endpoint == "" {
		return nil, nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || !isHTTPURL(u) || u.User != nil || u.RawQuery != "" {
		return nil, errors.New(
			"endpoint: it must be an http or https address, with no login or query; credentials go in secretRef")
	}
	return u, nil
}

func isHTTPURL(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
