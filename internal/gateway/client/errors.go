package client

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/storage/network"
)

// ErrNoGateway is returned for every request from a pod in another cluster that has no address for the gateway.
var ErrNoGateway = errors.New("the gateway has no address for other clusters: " +
	"ask an administrator to start the manager with --remote-gateway-address")

// UnavailableError is a temporary failure, such as a broken connection or the status 503. A retry may succeed.
type UnavailableError struct {
	Cause error

	// retryAfter is the pause that the server has asked for.
	retryAfter time.Duration
	// isFromBucket is true for the failure of a direct transfer.
	isFromBucket bool
	// isExhausted is true once the request has used up its retries. An upload that it is part of is not retried either.
	isExhausted bool
}

func (e *UnavailableError) Error() string {
	if e.isFromBucket {
		return "the bucket is not available: " + e.Cause.Error()
	}
	return "the gateway is not available: " + e.Cause.Error()
}

func (e *UnavailableError) Unwrap() error { return e.Cause }

// ResponseError is a response with an error status. It is permanent unless an UnavailableError wraps it.
type ResponseError struct {
	Code    int
	Message string
}

func (e *ResponseError) Error() string { return e.Message }

// IsUnavailable reports whether err is a temporary failure.
func IsUnavailable(err error) bool {
	return errors.As(err, new(*UnavailableError))
}

// IsHistoryDisabled reports whether err says that history is turned off in this installation.
func IsHistoryDisabled(err error) bool { return hasStatus(err, protocol.StatusNoHistory) }

// IsBacklog reports whether err says that a run's record is waiting for its turn.
func IsBacklog(err error) bool { return hasStatus(err, protocol.StatusBacklog) }

// IsNotFound reports whether err says that the gateway does not have what was requested.
func IsNotFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

func hasStatus(err error, code int) bool {
	responseErr, ok := errors.AsType[*ResponseError](err)
	return ok && responseErr.Code == code
}

// maxErrorSize is how much of an error response is read.
const maxErrorSize = 500

// errorFromResponse turns a response with an error status into an *UnavailableError or a *ResponseError.
func errorFromResponse(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorSize)) // The status is enough if this fails.
	responseErr := &ResponseError{Code: response.StatusCode, Message: strings.TrimSpace(string(body))}

	// The gateway's errors are plain text, but those of the API server's proxy are a metav1.Status.
	var proxyStatus struct{ Message string }
	if json.Unmarshal(body, &proxyStatus) == nil && proxyStatus.Message != "" {
		responseErr.Message = proxyStatus.Message
	}
	if isTemporary(response.StatusCode) {
		return &UnavailableError{Cause: responseErr, retryAfter: network.RetryAfter(response, time.Now())}
	}
	return responseErr
}

func isTemporary(code int) bool {
	if code == http.StatusInsufficientStorage {
		return false // A full repository stays full until someone makes room.
	}
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests
}
