package external

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
)

func openGCS(ctx context.Context, bucket string, endpoint *url.URL, auth bucketAuth) (*blob.Bucket, error) {
	// The client keeps this context to renew its tokens, so the context must outlive the caller's.
	ctx = context.WithoutCancel(ctx)
	credentials, err := googleCredentials(ctx, auth)
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{credentials, storage.WithJSONReads()}
	if endpoint != nil {
		options = append(options, option.WithEndpoint(endpoint.JoinPath("storage/v1/").String()))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("creating the GCS client: %w", err)
	}
	// By default, the client retries a read forever and never retries a write.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(retryBackoff.Steps))
	return gcsblob.OpenBucket(ctx, nil, bucket, &gcsblob.Options{Client: client})
}

func googleCredentials(ctx context.Context, auth bucketAuth) (option.ClientOption, error) {
	if auth.secret.dir == "" {
		found, err := google.FindDefaultCredentials(ctx, storage.ScopeReadWrite)
		switch {
		case err == nil:
			return option.WithTokenSource(found.TokenSource), nil
		case auth.allowAnonymous:
			return option.WithoutAuthentication(), nil
		}
		return nil, fmt.Errorf("finding Google credentials: %w", err)
	}
	key, err := auth.secret.readRequired("serviceAccountKey")
	if err != nil {
		return nil, err
	}
	account, err := google.JWTConfigFromJSON([]byte(key), storage.ScopeReadWrite)
	if err != nil {
		return nil, errors.New(`secretRef: "serviceAccountKey" must be the JSON key file of a service account`)
	}
	return option.WithTokenSource(account.TokenSource(ctx)), nil
}
