package external

import (
	"context"
	"errors"
	"net/url"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"
)

func openGCS(ctx context.Context, bucket string, endpoint *url.URL, as access) (*blob.Bucket, error) {
	// The client renews its tokens with this context for as long as it lives.
	ctx = context.WithoutCancel(ctx)
	auth, err := googleLogin(ctx, as)
	if err != nil {
		return nil, err
	}
	options := []option.ClientOption{auth, storage.WithJSONReads()}
	if endpoint != nil {
		options = append(options, option.WithEndpoint(endpoint.JoinPath("storage/v1/").String()))
	}
	client, err := storage.NewClient(ctx, options...)
	if err != nil {
		return nil, err
	}
	// By default it tries a read for ever, and a write only once.
	client.SetRetry(storage.WithPolicy(storage.RetryAlways), storage.WithMaxAttempts(backoff.Steps))
	return gcsblob.OpenBucket(ctx, nil, bucket, &gcsblob.Options{Client: client})
}

func googleLogin(ctx context.Context, as access) (option.ClientOption, error) {
	if as.secret.dir == "" {
		found, err := google.FindDefaultCredentials(ctx, storage.ScopeReadWrite)
		switch {
		case err == nil:
			return option.WithTokenSource(found.TokenSource), nil
		case as.orAnonymous:
			return option.WithoutAuthentication(), nil
		}
		return nil, err
	}
	key, err := as.secret.required("serviceAccountKey")
	if err != nil {
		return nil, err
	}
	account, err := google.JWTConfigFromJSON([]byte(key), storage.ScopeReadWrite)
	if err != nil {
		return nil, errors.New(`secretRef: "serviceAccountKey" must be the JSON key file of a service account`)
	}
	return option.WithTokenSource(account.TokenSource(ctx)), nil
}
