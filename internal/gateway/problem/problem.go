// Package problem decides the status with which the gateway reports an error. An error that has not
// been given one is an outage, which a client tries again.
package problem

import (
	"errors"
	"fmt"
	"net/http"
)

// Misconfigured is the status of a repository that cannot work until its settings or its Secret are mended.
const Misconfigured = http.StatusFailedDependency

type problem struct {
	status  int
	message string
}

func (p *problem) Error() string { return p.message }

// New returns an error that is reported with a status.
func New(status int, format string, args ...any) error {
	return &problem{status: status, message: fmt.Sprintf(format, args...)}
}

// Status returns the status of an error.
func Status(err error) int {
	if found, ok := errors.AsType[*problem](err); ok {
		return found.status
	}
	return http.StatusServiceUnavailable
}

// IsNotFound reports whether an error says that there is no such object.
func IsNotFound(err error) bool { return Status(err) == http.StatusNotFound }
