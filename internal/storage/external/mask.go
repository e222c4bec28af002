package external

import (
	"windlass.dev/windlass/internal/storage/redact"
)

// credentialKeys are the keys of a Secret whose values a server may know, and so repeat in an error.
var credentialKeys = []string{"secretAccessKey", "sessionToken", "accountKey", "sasToken", "password", "token"}

// maskedError is an error whose message lacks a Secret's credentials.
type maskedError struct {
	error
	message string
}

func (m maskedError) Error() string { return m.message }

func (m maskedError) Unwrap() error { return m.error }

// mask takes the credentials out of an error's message. The cloud SDKs and git quote what the server said.
func (s secret) mask(err error) error {
	if err == nil || s.dir == "" {
		return err
	}
	var redactor redact.Redactor
	for _, key := range credentialKeys {
		value, _ := s.optional(key) // what cannot be read has not been sent
		redactor.Add(value)
	}
	return maskedError{error: err, message: redactor.MaskString(err.Error())}
}
