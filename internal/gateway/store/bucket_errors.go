package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"gocloud.dev/gcerrors"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// providerStatus returns the HTTP status and the error code with which a cloud provider responded. The status is zero
// if there was no response. The provider's message is left out, because it can quote an access key's ID or a signature.
func providerStatus(err error) (status int, code string) {
	if s3Err, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if apiErr, ok := errors.AsType[smithy.APIError](err); ok {
			code = apiErr.ErrorCode()
		}
		return s3Err.HTTPStatusCode(), code
	}
	if azureErr, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azureErr.StatusCode, azureErr.ErrorCode
	}
	if googleErr, ok := errors.AsType[*googleapi.Error](err); ok {
		return googleErr.Code, http.StatusText(googleErr.Code)
	}
	loginErr, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && loginErr.Response.StatusCode < http.StatusInternalServerError {
		return http.StatusUnauthorized, http.StatusText(http.StatusUnauthorized)
	}
	return 0, ""
}

// translateObjectError is like translateError, for a request that needs one object to exist.
func (b *Bucket) translateObjectError(key string, err error) error {
	status, code := providerStatus(err)
	// gocloud also reports NotFound for a bucket that is missing or is in another region.
	isBucketMissing := code == "NoSuchBucket" || code == "ContainerNotFound" || status == http.StatusMovedPermanently
	switch {
	case gcerrors.Code(err) == gcerrors.NotFound && !isBucketMissing:
		return NewNotFoundError(b.name, key)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return ErrRange
	}
	return b.translateError(err)
}

// translateError turns a provider's error into one that has a status and a message for the gateway's client.
func (b *Bucket) translateError(err error) error {
	if err == nil {
		return nil
	}
	status, code := providerStatus(err)
	switch {
	case isCredentialsError(status, code):
		return protocol.Errorf(protocol.StatusMisconfigured,
			"the store of repository %s refuses the gateway's credentials (%d %s): "+
				"an administrator has to check the repository's Secret, and what it may do in the bucket",
			b.name, status, code)
	case isWrongBucketError(status, code):
		return protocol.Errorf(protocol.StatusMisconfigured,
			"the store of repository %s does not have its bucket (%d %s): "+
				"an administrator has to create it, or check the repository's bucket, endpoint and region",
			b.name, status, code)
	case status == http.StatusInsufficientStorage:
		return protocol.Errorf(status,
			"repository %s is full: delete runs or retained artifacts that are no longer needed, "+
				"or have an administrator give its bucket more room", b.name)
	case status >= http.StatusBadRequest:
		return fmt.Errorf("the store of repository %s has failed (%d %s)", b.name, status, code)
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the store of repository %s has not answered in time", b.name)
	}
	return fmt.Errorf("the store of repository %s cannot be reached: %w", b.name, err)
}

func isCredentialsError(status int, code string) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden ||
		code == "ExpiredToken" || code == "InvalidToken"
}

// isWrongBucketError reports whether the bucket does not exist, or is at another endpoint or in another region.
func isWrongBucketError(status int, code string) bool {
	// NoSuchUpload is also a 404, but it is about one multipart upload.
	isMissing := status == http.StatusNotFound && code != "NoSuchUpload"
	return isMissing || status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed"
}
