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

var retryBackoff = wait.Backoff{Steps: 4, Duration: time.Second, Factor: 2, Jitter: 0.2}

// transientError marks a failure that a retry may fix. A failed request to a bucket is never marked, because the
// provider's SDK has already retried it.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// withRetries calls try until it returns something other than a transientError, or retryBackoff runs out.
func withRetries(ctx context.Context, try func() error) error {
	var lastErr error
	err := wait.ExponentialBackoffWithContext(ctx, retryBackoff, func(context.Context) (bool, error) {
		lastErr = try()
		_, isTransient := errors.AsType[transientError](lastErr)
		return !isTransient, nil
	})
	if err != nil && ctx.Err() != nil {
		return errors.Join(ctx.Err(), lastErr)
	}
	return lastErr
}

func isTransientStatus(code int) bool {
	return code >= http.StatusInternalServerError ||
		code == http.StatusTooManyRequests ||
		code == http.StatusRequestTimeout
}

// errorRecorder remembers that a download's connection broke. Otherwise that would look like a damaged archive.
type errorRecorder struct {
	body    io.Reader
	readErr error
}

func (r *errorRecorder) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	if err != nil && err != io.EOF {
		r.readErr = err
	}
	return n, err
}

// readToEnd calls use with body, and then reads whatever use left, so that a truncated download is always an error.
func readToEnd(body io.Reader, use func(io.Reader) error) error {
	recorder := &errorRecorder{body: body}
	err := use(recorder)
	if err == nil {
		_, err = io.Copy(io.Discard, recorder)
	}
	if recorder.readErr != nil {
		return transientError{fmt.Errorf("the download was cut short: %w", recorder.readErr)}
	}
	return err
}
