// Package protocol decides the status with which the gateway reports an error. An error that has not
// been given one is an outage, which a client tries again.
package protocol

import (
	"errors"
	"fmt"
	"net/http"
)

// StatusMisconfigured is the status of a repository that cannot work until its settings or its Secret are mended.
const StatusMisconfigured = http.StatusFailedDependency

type statusError struct {
	status  int
	message string
}

func (p *statusError) Error() string { return p.message }

// Errorf returns an error that is reported with a status.
func Errorf(status int, format string, args ...any) error {
	return &statusError{status: status, message: fmt.Sprintf(format, args...)}
}

// StatusOf returns the status of an error.
func StatusOf(err error) int {
	if found, ok := errors.AsType[*statusError](err); ok {
		return found.status
	}
	return http.StatusServiceUnavailable
}

// IsNotFound reports whether an error says that there is no such object.
func IsNotFound(err error) bool { return StatusOf(err) == http.StatusNotFound }
