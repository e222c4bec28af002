package external

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
)

const azureScope = "https://storage.azure.com/.default"

func openAzure(ctx context.Context, name string, endpoint *url.URL, auth bucketAuth) (*blob.Bucket, error) {
	if endpoint == nil {
		return nil, errors.New("endpoint: Azure needs the account's, such as https://ACCOUNT.blob.core.windows.net")
	}
	client, err := newAzureClient(ctx, name, endpoint, auth)
	if err != nil {
		return nil, err
	}
	return azureblob.OpenBucket(ctx, client, nil)
}

func newAzureClient(ctx context.Context, name string, endpoint *url.URL, auth bucketAuth) (*container.Client, error) {
	address := endpoint.JoinPath(url.PathEscape(name)).String()
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &container.ClientOptions{ClientOptions: policy.ClientOptions{Transport: client}}
	if auth.secret.dir == "" {
		identity, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, fmt.Errorf("finding Azure credentials: %w", err)
		}
		if auth.allowAnonymous {
			request := policy.TokenRequestOptions{Scopes: []string{azureScope}}
			if _, err := identity.GetToken(ctx, request); err != nil {
				return container.NewClientWithNoCredential(address, options)
			}
		}
		return container.NewClient(address, identity, options)
	}
	key, keyErr := auth.secret.readOptional("accountKey")
	sas, sasErr := auth.secret.readOptional("sasToken")
	if err := errors.Join(keyErr, sasErr); err != nil {
		return nil, err
	}
	switch {
	case key != "":
		shared, err := container.NewSharedKeyCredential(azureAccount(endpoint), key)
		if err != nil {
			return nil, errors.New(`secretRef: "accountKey" must be in base64, as Azure shows it`)
		}
		return container.NewClientWithSharedKeyCredential(address, shared, options)
	case sas != "":
		client.Transport = sasTransport(strings.TrimPrefix(sas, "?"))
		return container.NewClientWithNoCredential(address, options)
	}
	return nil, errors.New(`secretRef: the Secret needs the key "accountKey" or "sasToken"`)
}

// azureAccount returns the name of the storage account. It is the first label of the endpoint's host, unless the
// endpoint has a path, as an emulator's does.
func azureAccount(endpoint *url.URL) string {
	if account := strings.Trim(endpoint.Path, "/"); account != "" {
		return account
	}
	account, _, _ := strings.Cut(endpoint.Hostname(), ".")
	return account
}

// sasTransport adds a SAS token to each request's query. This is done in the transport because the errors of an
// http.Client quote the URL that it was given.
type sasTransport string

func (token sasTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	signed := req.Clone(req.Context())
	signed.URL.RawQuery = strings.TrimPrefix(signed.URL.RawQuery+"&"+string(token), "&")
	return transport.RoundTrip(signed)
}
