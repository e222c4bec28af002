package external

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	defaultRegion = "us-east-1"
	abortTimeout  = 10 * time.Second
)

func openS3(
	ctx context.Context, bucket *v1alpha1.BucketLocation, endpoint *url.URL, auth bucketAuth,
) (*blob.Bucket, error) {
	cfg, err := loadAWSConfig(ctx, bucket.Region, auth)
	if err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.APIOptions = append(o.APIOptions, abortDespiteCancel)
		o.DisableLogOutputChecksumValidationSkipped = true
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenSupported
		if endpoint != nil {
			o.BaseEndpoint = new(endpoint.String())
			o.UsePathStyle = true
			// Many S3-compatible stores reject the checksums that the SDK adds for Amazon S3.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	return s3blob.OpenBucket(ctx, client, bucket.Bucket,
		&s3blob.Options{RequestChecksumCalculation: client.Options().RequestChecksumCalculation})
}

func loadAWSConfig(ctx context.Context, region string, auth bucketAuth) (aws.Config, error) {
	if auth.secret.dir == "" {
		cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithDefaultRegion(defaultRegion))
		if err == nil && auth.allowAnonymous {
			if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
				cfg.Credentials = aws.AnonymousCredentials{}
			}
		}
		return cfg, err
	}
	id, idErr := auth.secret.readRequired("accessKeyId")
	key, keyErr := auth.secret.readRequired("secretAccessKey")
	token, tokenErr := auth.secret.readOptional("sessionToken")
	// The AWS_ environment variables are ignored here. In a step's container they belong to the step.
	return aws.Config{
		Region:      cmp.Or(region, defaultRegion),
		Credentials: credentials.NewStaticCredentialsProvider(id, key, token),
	}, errors.Join(idErr, keyErr, tokenErr)
}

// abortDespiteCancel is SDK middleware that lets the SDK delete the parts of a cancelled upload. The SDK sends that
// request with the cancelled context, so the parts would otherwise stay in the bucket, invisible but billed.
func abortDespiteCancel(stack *middleware.Stack) error {
	if stack.ID() != "AbortMultipartUpload" {
		return nil
	}
	detach := func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AbortDespiteCancel", detach), middleware.Before)
}
