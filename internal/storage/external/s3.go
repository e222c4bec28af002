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

func openS3(ctx context.Context, where *v1alpha1.BucketLocation, endpoint *url.URL, as access) (*blob.Bucket, error) {
	cfg, err := awsConfig(ctx, where.Region, as)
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
			// Many other stores refuse the checksums that the SDK adds for Amazon's.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	return s3blob.OpenBucket(ctx, client, where.Bucket,
		&s3blob.Options{RequestChecksumCalculation: client.Options().RequestChecksumCalculation})
}

func awsConfig(ctx context.Context, region string, as access) (aws.Config, error) {
	if as.secret.dir == "" {
		cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithDefaultRegion(defaultRegion))
		if err == nil && as.orAnonymous {
			if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
				cfg.Credentials = aws.AnonymousCredentials{}
			}
		}
		return cfg, err
	}
	id, idErr := as.secret.required("accessKeyId")
	key, keyErr := as.secret.required("secretAccessKey")
	token, tokenErr := as.secret.optional("sessionToken")
	// The environment is left unread: an upload runs in the step's container, whose AWS_ variables are the step's.
	return aws.Config{
		Region:      cmp.Or(region, defaultRegion),
		Credentials: credentials.NewStaticCredentialsProvider(id, key, token),
	}, errors.Join(idErr, keyErr, tokenErr)
}

// abortDespiteCancel lets the SDK drop the parts of an upload that was cancelled. It asks with the
// cancelled context, so they would otherwise stay, unseen and paid for.
func abortDespiteCancel(stack *middleware.Stack) error {
	if stack.ID() != "AbortMultipartUpload" {
		return nil
	}
	detach := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AbortDespiteCancel", detach), middleware.Before)
}
