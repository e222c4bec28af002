package external

import (
	"context"
	"errors"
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

func openAzure(ctx context.Context, name string, endpoint *url.URL, as access) (*blob.Bucket, error) {
	if endpoint == nil {
		return nil, errors.New("endpoint: Azure needs the account's, such as https://ACCOUNT.blob.core.windows.net")
	}
	client, err := azureClient(ctx, name, endpoint, as)
	if err != nil {
		return nil, err
	}
	return azureblob.OpenBucket(ctx, client, nil)
}

func azureClient(ctx context.Context, name string, endpoint *url.URL, as access) (*container.Client, error) {
	address := endpoint.JoinPath(url.PathEscape(name)).String()
	web := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	options := &container.ClientOptions{ClientOptions: policy.ClientOptions{Transport: web}}
	if as.secret.dir == "" {
		identity, err := azidentity.NewDefaultAzureCredential(nil)
		if err != nil {
			return nil, err
		}
		if as.orAnonymous {
			if _, err := identity.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{azureScope}}); err != nil {
				return container.NewClientWithNoCredential(address, options)
			}
		}
		return container.NewClient(address, identity, options)
	}
	key, keyErr := as.secret.optional("accountKey")
	sas, sasErr := as.secret.optional("sasToken")
	switch err := errors.Join(keyErr, sasErr); {
	case err != nil:
		return nil, err
	case key != "":
		shared, err := container.NewSharedKeyCredential(azureAccount(endpoint), key)
		if err != nil {
			return nil, errors.New(`secretRef: "accountKey" must be in base64, as Azure shows it`)
		}
		return container.NewClientWithSharedKeyCredential(address, shared, options)
	case sas != "":
		web.Transport = sasToken(strings.TrimPrefix(sas, "?"))
		return container.NewClientWithNoCredential(address, options)
	}
	return nil, errors.New(`secretRef: the Secret needs the key "accountKey" or "sasToken"`)
}

// azureAccount is the endpoint's path if it has one, as with an emulator, and else the start of its host.
func azureAccount(endpoint *url.URL) string {
	if account := strings.Trim(endpoint.Path, "/"); account != "" {
		return account
	}
	account, _, _ := strings.Cut(endpoint.Hostname(), ".")
	return account
}

// sasToken signs requests below the http.Client, whose errors quote the whole URL.
type sasToken string

func (token sasToken) RoundTrip(req *http.Request) (*http.Response, error) {
	signed := req.Clone(req.Context())
	signed.URL.RawQuery = strings.TrimPrefix(signed.URL.RawQuery+"&"+string(token), "&")
	return transport.RoundTrip(signed)
}
