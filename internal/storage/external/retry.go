package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

var backoff = wait.Backoff{Steps: 4, Duration: time.Second, Factor: 2, Jitter: 0.2}

// passingError is a failure that may clear. A bucket's failed request is never one, as its SDK has already tried again.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

func withRetries(ctx context.Context, try func() error) error {
	var last error
	err := wait.ExponentialBackoffWithContext(ctx, backoff, func(context.Context) (bool, error) {
		last = try()
		_, passing := errors.AsType[passingError](last)
		return !passing, nil
	})
	if err != nil && ctx.Err() != nil {
		return errors.Join(ctx.Err(), last)
	}
	return last
}

func isPassingStatus(code int) bool {
	return code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
}

// download remembers that its connection broke, which to whatever reads it looks like a damaged archive.
type download struct {
	body io.Reader
	cut  error
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if err != nil && err != io.EOF {
		d.cut = err
	}
	return n, err
}

// consume hands body to use, and then reads what that left, so that a short body is always an error.
func consume(body io.Reader, use func(io.Reader) error) error {
	d := &download{body: body}
	err := use(d)
	if err == nil {
		_, err = io.Copy(io.Discard, d)
	}
	if d.cut != nil {
		return passingError{fmt.Errorf("the download was cut short: %w", d.cut)}
	}
	return err
}
