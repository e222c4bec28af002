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
	// A new 4.18 takes no writes for 15 seconds.
	seaweedVersion = "4.09"
	bucketName     = "windlass"

	// PublicPrefix starts the keys that anyone may read from the bucket of S3, with no login.
	PublicPrefix = "public/"

	seaweedIdentities = `{"identities": [
		{"name": "owner", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]},
		{"name": "anonymous", "actions": ["Read:%s/%s*"]}]}`
)

// S3 starts SeaweedFS, which checks each request's signature. That takes a few seconds, so share it among cases.
func S3(t TB) Bucket {
	t.Helper()
	prefix := install(t, "seaweedfs-"+seaweedVersion, func(dir string) []string {
		return []string{"micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", "seaweedfs=" + seaweedVersion}
	})
	id, key := rand.Text(), rand.Text()
	identities := filepath.Join(t.TempDir(), "identities.json")
	must(t, os.WriteFile(identities, fmt.Appendf(nil, seaweedIdentities, id, key, bucketName, PublicPrefix), 0o600))
	portFlags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}

	endpoint := server{
		ports: len(portFlags),
		command: func(dir string, ports []string) []string {
			args := []string{filepath.Join(prefix, "bin", "weed"), "-logtostderr", "server", "-dir=" + dir, "-ip=" + loopback,
				"-master.peers=none", "-master.telemetry=false", "-volume.max=100", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
				"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"}
			for i, flag := range portFlags {
				args = append(args, "-"+flag+"="+ports[i])
			}
			return args
		},
		prepare: func(ctx context.Context, endpoint string) error {
			return prepareS3(ctx, s3.New(s3.Options{
				BaseEndpoint: &endpoint, UsePathStyle: true, Region: "us-east-1", Retryer: aws.NopRetryer{},
				Credentials: credentials.NewStaticCredentialsProvider(id, key, ""),
			}))
		},
	}.start(t)
	return Bucket{Endpoint: endpoint, Name: bucketName, Secret: map[string]string{"accessKeyId": id, "secretAccessKey": key}}
}

// prepareS3 writes an object too, because SeaweedFS answers before it has anywhere to keep one.
func prepareS3(ctx context.Context, client *s3.Client) error {
	bucket, key := new(bucketName), new("ready")
	_, createErr := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
	if _, err := client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader("ready")}); err != nil {
		return errors.Join(createErr, err)
	}
	_, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
	return err
}
