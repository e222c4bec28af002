package stores

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	// seaweedVersion is not the latest, because 4.18 accepts no writes for the first 15 seconds.
	seaweedVersion = "4.09"

	// PublicPrefix is the prefix of the keys that anyone may read without credentials, in the bucket that S3 returns.
	PublicPrefix = "public/"

	// seaweedIdentities is the format of SeaweedFS's access configuration.
	seaweedIdentities = `{"identities": [
		{
			"name": "owner",
			"credentials": [{"accessKey": %q, "secretKey": %q}],
			"actions": ["Admin", "Read", "Write", "List"]
		},
		{"name": "anonymous", "actions": ["Read:%s/%s*"]}
	]}`
)

// seaweedPortFlags lists the flags for all the ports that SeaweedFS listens on. The first is that of the S3 API.
var seaweedPortFlags = []string{
	"s3.port", "s3.port.grpc", "master.port", "master.port.grpc",
	"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc",
}

// S3 starts SeaweedFS, an S3 server that checks each request's signature. It takes a few seconds to start, so share one
// among test cases. It needs micromamba.
func S3(t TB) Bucket {
	t.Helper()
	installDir := install(t, "seaweedfs-"+seaweedVersion, func(dir string) []string {
		return []string{
			"micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", "seaweedfs=" + seaweedVersion,
		}
	})
	accessKeyID, secretKey := rand.Text(), rand.Text()
	identitiesFile := filepath.Join(t.TempDir(), "identities.json")
	identities := fmt.Appendf(nil, seaweedIdentities, accessKeyID, secretKey, bucketName, PublicPrefix)
	must(t, os.WriteFile(identitiesFile, identities, 0o600))

	endpoint := bucketServer{
		portCount: len(seaweedPortFlags),
		command: func(dir string, ports []string) []string {
			args := []string{
				filepath.Join(installDir, "bin", "weed"), "-logtostderr", "server", "-dir=" + dir, "-ip=" + loopback,
				"-master.peers=none", "-master.telemetry=false",
				"-volume.max=100", "-volume.minFreeSpace=0",
				"-filer.localSocket=filer.sock",
				"-s3", "-s3.config=" + identitiesFile, "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
			}
			for i, flag := range seaweedPortFlags {
				args = append(args, "-"+flag+"="+ports[i])
			}
			return args
		},
		createBucket: func(ctx context.Context, endpoint string) error {
			return createS3Bucket(ctx, s3.New(s3.Options{
				BaseEndpoint: &endpoint,
				UsePathStyle: true,
				Region:       "us-east-1",
				Retryer:      aws.NopRetryer{}, // the caller retries
				Credentials:  credentials.NewStaticCredentialsProvider(accessKeyID, secretKey, ""),
			}))
		},
	}.start(t)
	return Bucket{
		Endpoint: endpoint,
		Name:     bucketName,
		Secret:   map[string]string{"accessKeyId": accessKeyID, "secretAccessKey": secretKey},
	}
}

// createS3Bucket creates the bucket, and then writes and deletes an object, because SeaweedFS answers requests before
// it is able to store anything.
func createS3Bucket(ctx context.Context, client *s3.Client) error {
	bucket, key := new(bucketName), new("ready")
	// This error matters only if the write fails too, since an earlier call may have created the bucket.
	_, createErr := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
	_, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader("ready")})
	if err != nil {
		return errors.Join(createErr, err)
	}
	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	return err
}
