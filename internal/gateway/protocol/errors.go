package protocol

import (
	"errors"
	"fmt"
	"net/http"
)

// The HTTP statuses that have a specific meaning in the gateway's responses.
const (
	// StatusMisconfigured means that the request cannot succeed until an administrator fixes something, such as a
	// repository's settings or its Secret.
	StatusMisconfigured = http.StatusFailedDependency
	// StatusNoHistory means that history is turned off in this installation.
	StatusNoHistory = http.StatusGone
	// StatusBacklog means that a run has no record yet only because others are ahead of it.
	StatusBacklog = http.StatusTooEarly
	// StatusNodeFailed means that a log could not be archived because the pod's node did not serve it.
	StatusNodeFailed = http.StatusBadGateway
)

// statusError is an error that knows which HTTP status the server should respond with.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return e.message }

// Errorf returns an error that a server reports with the given HTTP status. The client sees the message.
func Errorf(status int, format string, args ...any) error {
	return &statusError{status: status, message: fmt.Sprintf(format, args...)}
}

// StatusOf returns the HTTP status with which a server reports err. An error that did not come from Errorf is assumed
// to be temporary. It gets 503 Service Unavailable, which makes the client retry.
func StatusOf(err error) int {
	if withStatus, ok := errors.AsType[*statusError](err); ok {
		return withStatus.status
	}
	return http.StatusServiceUnavailable
}

// IsNotFound reports whether err came from Errorf with the status 404. It is for the server's side of a request.
// The client package has its own IsNotFound for responses.
func IsNotFound(err error) bool { return StatusOf(err) == http.StatusNotFound }

// IgnoreNotFound returns nil if IsNotFound is true of err, and err otherwise.
func IgnoreNotFound(err error) error {
	if IsNotFound(err) {
		return nil
	}
	return err
}
