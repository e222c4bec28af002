package external

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// mountedSecret reads a location's Secret from the folder in which the pod mounts it.
type mountedSecret struct {
	// dir is that folder. It is empty if the location has no Secret.
	dir string
	// keys is secretRef.keys. It maps Windlass's name for a key, such as "password", to the Secret's name for it.
	keys map[string]string
}

func newMountedSecret(location *v1alpha1.Location, dir string) mountedSecret {
	secret := mountedSecret{dir: dir}
	if ref := location.Secret(); ref != nil {
		secret.keys = ref.Keys
	}
	return secret
}

// keyName returns the Secret's name for a key.
func (s mountedSecret) keyName(name string) string { return cmp.Or(s.keys[name], name) }

// readOptional returns the value of key, or "" if the Secret lacks it. It removes trailing newlines, which editors and
// `echo` add.
func (s mountedSecret) readOptional(key string) (string, error) {
	value, err := os.ReadFile(filepath.Join(s.dir, s.keyName(key)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("secretRef: %w", err)
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

func (s mountedSecret) readRequired(key string) (string, error) {
	value, err := s.readOptional(key)
	if err == nil && value == "" {
		return "", fmt.Errorf("secretRef: the Secret needs the key %q", s.keyName(key))
	}
	return value, err
}

// httpCredentials is either a token, or a username and a password.
type httpCredentials struct{ username, password, token string }

func (s mountedSecret) readHTTPCredentials() (httpCredentials, error) {
	if s.dir == "" {
		return httpCredentials{}, nil
	}
	username, usernameErr := s.readOptional("username")
	password, passwordErr := s.readOptional("password")
	token, tokenErr := s.readOptional("token")
	if err := errors.Join(usernameErr, passwordErr, tokenErr); err != nil {
		return httpCredentials{}, err
	}
	if token == "" && (username == "" || password == "") {
		return httpCredentials{}, errors.New(
			`secretRef: the Secret needs the keys "username" and "password", or the key "token"`)
	}
	return httpCredentials{username: username, password: password, token: token}, nil
}
