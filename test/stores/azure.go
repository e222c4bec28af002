package stores

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"path/filepath"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
)

const (
	azuriteVersion = "3.37.0"

	// AzureAccount is the storage account of Azure's bucket.
	AzureAccount = "tester"
)

// Azure starts Azurite, which checks each request's signature. It needs Node.js and npm.
func Azure(t TB) Bucket {
	t.Helper()
	prefix := install(t, "azurite-"+azuriteVersion, func(dir string) []string {
		return []string{"npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund", "azurite@" + azuriteVersion}
	})
	key := base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	shared, err := container.NewSharedKeyCredential(AzureAccount, key)
	must(t, err)

	endpoint := server{
		ports: 1,
		command: func(dir string, ports []string) []string {
			return []string{"env", "AZURITE_ACCOUNTS=" + AzureAccount + ":" + key, filepath.Join(prefix, "node_modules", ".bin", "azurite-blob"),
				"--blobHost", loopback, "--blobPort", ports[0], "--location", dir, "--disableTelemetry", "--skipApiVersionCheck", "--silent"}
		},
		prepare: func(ctx context.Context, endpoint string) error {
			client, err := container.NewClientWithSharedKeyCredential(endpoint+"/"+AzureAccount+"/"+bucketName, shared,
				&container.ClientOptions{ClientOptions: policy.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}})
			if err == nil {
				_, err = client.Create(ctx, nil)
			}
			return err
		},
	}.start(t)
	return Bucket{Endpoint: endpoint + "/" + AzureAccount, Name: bucketName, Secret: map[string]string{"accountKey": key}}
}
