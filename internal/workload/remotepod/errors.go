package remotepod

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// SecretError is a Secret that gives no kubeconfig to use.
type SecretError struct {
	Message string
	// Refused is true if it has one that is not accepted, and false if one may yet be there.
	Refused bool
}

func (e *SecretError) Error() string { return e.Message }

// trouble is a failure to get an answer, in plain words.
type trouble string

func (t trouble) Error() string { return string(t) }

const errSlow = trouble("it does not answer in time")

// frank hides the cause of a broken connection from the library, which would otherwise try again in
// silence, and pass it off as a watch without events.
type frank struct{ http.RoundTripper }

func (f frank) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.RoundTripper.RoundTrip(request)
	return response, plain(err)
}

// plain returns an error that is fit for a status. The library's name the server, which is part of the
// Secret, and quote whatever answered in its place, which may be any server that the manager can reach.
func plain(err error) error {
	if _, own := errors.AsType[*SecretError](err); own || err == nil {
		return err
	}
	if known, ok := errors.AsType[trouble](err); ok {
		return known
	}
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		switch {
		case apierrors.IsUnauthorized(err):
			return trouble("it does not accept the credentials")
		case apierrors.IsUnexpectedServerError(err):
			return fmt.Errorf("it answers with status %d, and not as an API server does", status.ErrStatus.Code)
		}
		return status
	}
	failure, network := errors.AsType[net.Error](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return trouble("its certificate is not trusted; check cluster.certificate-authority-data")
	case errors.As(err, new(*net.DNSError)):
		return trouble("its name cannot be resolved")
	case errors.Is(err, syscall.ECONNREFUSED):
		return trouble("it refuses the connection")
	case errors.Is(err, context.DeadlineExceeded), network && failure.Timeout():
		return errSlow
	}
	return trouble("the connection fails")
}
