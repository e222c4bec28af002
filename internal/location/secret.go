package location

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// secret is the folder in which a location's Secret is mounted, or "" if it has none.
type secret string

// optional returns the value of key, or "". Editors and `echo` end a value with a newline that is no part of it.
func (s secret) optional(key string) (string, error) {
	value, err := os.ReadFile(filepath.Join(string(s), key))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("secretRef: %w", err)
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

func (s secret) required(key string) (string, error) {
	value, err := s.optional(key)
	if err == nil && value == "" {
		return "", fmt.Errorf("secretRef: the Secret needs the key %q", key)
	}
	return value, err
}

// login is what an HTTP server is shown: a token, or else a username and a password.
type login struct{ username, password, token string }

func (s secret) login() (login, error) {
	if s == "" {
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
