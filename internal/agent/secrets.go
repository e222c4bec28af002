package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// secretLife is how long a Secret is not read again, so that a loop does not read it for each item.
	secretLife    = 2 * time.Second
	secretRecheck = 2 * time.Second
	secretTimeout = 10 * time.Second
	maxSecrets    = 256
)

// missingSecret is a Secret that cannot be read now.
type missingSecret struct {
	key   v1alpha1.KeyRef
	cause string
}

func (m *missingSecret) Error() string {
	return fmt.Sprintf("waiting for key %s of Secret %s: %s", m.key.Key, m.key.Name, m.cause)
}

type secrets struct {
	live      client.Reader
	namespace string
	known     *utilcache.LRUExpireCache
	reads     singleflight.Group
}

// get returns a value without the line break that a key made from a file ends with.
func (s *secrets) get(ctx context.Context, key v1alpha1.KeyRef) (string, error) {
	secret, err, _ := s.reads.Do(key.Name, func() (any, error) {
		if known, found := s.known.Get(key.Name); found {
			return known, nil
		}
		// Others wait for the same answer, so it does not end with this call.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), secretTimeout)
		defer cancel()
		secret := &corev1.Secret{}
		err := s.live.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: key.Name}, secret)
		if err == nil {
			s.known.Add(key.Name, secret, secretLife)
		}
		return secret, err
	})
	if err != nil {
		return "", &missingSecret{key, err.Error()}
	}
	value, found := secret.(*corev1.Secret).Data[key.Key]
	if !found {
		return "", &missingSecret{key, "it has no such key"}
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}

// redactor keeps secrets out of messages, and out of what expressions see of a request.
type redactor struct{ secrets []string }

const (
	hiddenMark = "***"
	// minPart is the length of the shortest part of a secret that is hidden by itself.
	minPart = 6
)

func (r *redactor) add(secret string) {
	forms := []string{secret, url.QueryEscape(secret)}
	// Of a value such as "Bearer TOKEN", an answer may repeat just the token.
	if words := strings.Fields(secret); len(words) > 0 && len(words[len(words)-1]) >= minPart {
		forms = append(forms, words[len(words)-1])
	}
	for _, form := range forms {
		if form != "" && !slices.Contains(r.secrets, form) {
			r.secrets = append(r.secrets, form)
		}
	}
	// One that lies within another would leave the rest of that showing.
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// addURL hides the parts of an address too, since an error or an answer may repeat just one.
func (r *redactor) addURL(address *url.URL) {
	r.add(address.String())
	r.add(address.Hostname())
	password, _ := address.User.Password()
	separates := func(c rune) bool { return strings.ContainsRune("/?&=", c) }
	for _, part := range append(strings.FieldsFunc(address.RequestURI(), separates), password) {
		if len(part) >= minPart {
			r.add(part)
		}
	}
}

func (r *redactor) hide(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, hiddenMark)
	}
	return text
}

// start returns a text up to a length, and on to the end of a secret that lies across that, hidden.
func (r *redactor) start(text []byte, length int) string {
	end := min(length, len(text))
	for _, secret := range r.secrets {
		from := max(0, length-len(secret)+1)
		if around := text[min(from, len(text)):min(length+len(secret)-1, len(text))]; bytes.Contains(around, []byte(secret)) {
			end = max(end, from+bytes.Index(around, []byte(secret))+len(secret))
		}
	}
	return r.hide(string(text[:end]))
}
