package store

import (
	"io"

	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
)

const (
	// s3PartSize is the least that S3 takes.
	s3PartSize = 5 << 20
	// s3MaxSize is what fits in the 10,000 parts that S3 allows, in whole GiB.
	s3MaxSize = 48 << 30
)

// frugal halves the memory of an upload to S3. Left to itself, the SDK reads 16 MiB before it sends
// any, and gocloud has no option for that.
func frugal(client *s3.Client, options *blob.WriterOptions) {
	options.BeforeWrite = func(as func(any) bool) error {
		var uploader *transfermanager.Client
		as(&uploader)
		*uploader = *transfermanager.New(client, func(o *transfermanager.Options) {
			o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = s3PartSize, s3PartSize, options.MaxConcurrency
			o.RequestChecksumCalculation = client.Options().RequestChecksumCalculation
		})
		return nil
	}
}

// limited fails once it has read more than is left.
type limited struct {
	body   io.Reader
	left   int64
	excess error
}

func (l *limited) Read(data []byte) (int, error) {
	n, err := l.body.Read(data)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.excess
	}
	return n, err
}
