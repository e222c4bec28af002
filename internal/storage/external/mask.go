package external

import (
	"windlass.dev/windlass/internal/storage/redact"
)

// credentialKeys are the keys of a Secret whose values a server may know, and so may repeat in an error.
var credentialKeys = []string{"secretAccessKey", "sessionToken", "accountKey", "sasToken", "password", "token"}

// maskedError wraps an error, and replaces its message with one in which the credentials are masked.
type maskedError struct {
	error
	message string
}

func (m maskedError) Error() string { return m.message }

func (m maskedError) Unwrap() error { return m.error }

// maskError masks the Secret's credentials in an error, because the cloud SDKs and git quote the server's response.
func (s mountedSecret) maskError(err error) error {
	if err == nil || s.dir == "" {
		return err
	}
	var redactor redact.Redactor
	for _, key := range credentialKeys {
		value, _ := s.readOptional(key) // A value that cannot be read has not been sent either.
		redactor.Add(value)
	}
	return maskedError{error: err, message: redactor.MaskString(err.Error())}
}
