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

// answerOf returns the status and the code of a store's answer, or zero if none came. The rest of an
// answer is left out, since it can quote a key's name or a signature.
func answerOf(err error) (status int, code string) {
	if s3, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if named, ok := errors.AsType[smithy.APIError](err); ok {
			code = named.ErrorCode()
		}
		return s3.HTTPStatusCode(), code
	}
	if azure, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return azure.StatusCode, azure.ErrorCode
	}
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code, http.StatusText(google.Code)
	}
	if login, ok := errors.AsType[*oauth2.RetrieveError](err); ok && login.Response.StatusCode < http.StatusInternalServerError {
		return http.StatusUnauthorized, http.StatusText(http.StatusUnauthorized)
	}
	return 0, ""
}

// explainRead is explain for a request that needs an object to exist.
func (b *Bucket) explainRead(key string, err error) error {
	status, code := answerOf(err)
	switch {
	case gcerrors.Code(err) == gcerrors.NotFound && code != "NoSuchBucket" && code != "ContainerNotFound" && status != http.StatusMovedPermanently:
		return NewNotFoundError(b.name, key)
	case status == http.StatusRequestedRangeNotSatisfiable:
		return ErrRange
	}
	return b.explain(err)
}

func (b *Bucket) explain(err error) error {
	status, code := answerOf(err)
	switch {
	case err == nil:
		return nil
	case status == http.StatusUnauthorized || status == http.StatusForbidden || code == "ExpiredToken" || code == "InvalidToken":
		return protocol.Errorf(protocol.StatusMisconfigured, "the store of repository %s refuses the gateway's credentials (%d %s): "+
			"an administrator has to check the repository's Secret, and what it may do in the bucket", b.name, status, code)
	case status == http.StatusNotFound && code != "NoSuchUpload" || status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed":
		return protocol.Errorf(protocol.StatusMisconfigured, "the store of repository %s does not have its bucket (%d %s): "+
			"an administrator has to create it, or check the repository's bucket, endpoint and region", b.name, status, code)
	case status == http.StatusInsufficientStorage:
		return protocol.Errorf(status, "repository %s is full: delete runs or retained artifacts that are no longer needed, "+
			"or have an administrator give its bucket more room", b.name)
	case status >= http.StatusBadRequest:
		return fmt.Errorf("the store of repository %s has failed (%d %s)", b.name, status, code)
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the store of repository %s has not answered in time", b.name)
	}
	return fmt.Errorf("the store of repository %s cannot be reached: %w", b.name, err)
}
