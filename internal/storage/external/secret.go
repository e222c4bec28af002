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

// secret is a location's Secret.
type secret struct {
	// dir is the folder in which it is mounted, or "" if there is none.
	dir string
	// keys holds its own names for the keys.
	keys map[string]string
}

func secretOf(loc *v1alpha1.Location, dir string) secret {
	return secret{dir: dir, keys: cmp.Or(loc.Secret(), &v1alpha1.SecretRef{}).Keys}
}

func (s secret) key(name string) string { return cmp.Or(s.keys[name], name) }

// optional returns the value of key, or "". Editors and `echo` end a value with a newline that is no part of it.
func (s secret) optional(key string) (string, error) {
	value, err := os.ReadFile(filepath.Join(s.dir, s.key(key)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("secretRef: %w", err)
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

func (s secret) required(key string) (string, error) {
	value, err := s.optional(key)
	if err == nil && value == "" {
		return "", fmt.Errorf("secretRef: the Secret needs the key %q", s.key(key))
	}
	return value, err
}

// login is what an HTTP server is shown: a token, or else a username and a password.
type login struct{ username, password, token string }

func (s secret) login() (login, error) {
	if s.dir == "" {
		return login{}, nil
	}
	username, usernameErr := s.optional("username")
	password, passwordErr := s.optional("password")
	token, tokenErr := s.optional("token")
	if err := errors.Join(usernameErr, passwordErr, tokenErr); err != nil {
		return login{}, err
	}
	if token == "" && (username == "" || password == "") {
		return login{}, errors.New(`secretRef: the Secret needs the keys "username" and "password", or the key "token"`)
	}
	return login{username: username, password: password, token: token}, nil
}
