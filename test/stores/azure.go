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

	// AzureAccount is the storage account of the bucket that Azure returns.
	AzureAccount = "tester"
)

// Azure starts Azurite, an emulator of Azure Blob Storage that checks each request's signature. It needs Node.js and
// npm.
func Azure(t TB) Bucket {
	t.Helper()
	installDir := install(t, "azurite-"+azuriteVersion, func(dir string) []string {
		return []string{
			"npm", "install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund",
			"azurite@" + azuriteVersion,
		}
	})
	accountKey := base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	credential, err := container.NewSharedKeyCredential(AzureAccount, accountKey)
	must(t, err)

	endpoint := bucketServer{
		portCount: 1,
		command: func(dir string, ports []string) []string {
			return []string{
				"env", "AZURITE_ACCOUNTS=" + AzureAccount + ":" + accountKey,
				filepath.Join(installDir, "node_modules", ".bin", "azurite-blob"),
				"--blobHost", loopback, "--blobPort", ports[0], "--location", dir,
				"--disableTelemetry", "--skipApiVersionCheck", "--silent",
			}
		},
		createBucket: func(ctx context.Context, endpoint string) error {
			return createAzureContainer(ctx, endpoint+"/"+AzureAccount+"/"+bucketName, credential)
		},
	}.start(t)
	return Bucket{
		Endpoint: endpoint + "/" + AzureAccount,
		Name:     bucketName,
		Secret:   map[string]string{"accountKey": accountKey},
	}
}

func createAzureContainer(ctx context.Context, url string, credential *container.SharedKeyCredential) error {
	var options container.ClientOptions
	options.Retry = policy.RetryOptions{MaxRetries: -1} // the caller retries
	client, err := container.NewClientWithSharedKeyCredential(url, credential, &options)
	if err != nil {
		return err
	}
	_, err = client.Create(ctx, nil)
	return err
}
