// Package trigger decides whether a request to a webhook trigger is authentic, what tells it from
// other requests, and what expressions see of it.
package trigger

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// credential matches the names of the headers that prove who the sender is, whichever product that is.
var credential = regexp.MustCompile(`(?i)authorization|cookie|signature|token|secret|api-?key`)

// DeliveryRequest is a delivery as it has arrived.
type DeliveryRequest struct {
	Header http.Header
	Body   []byte
}

// Identity holds digests. Two deliveries are the same if they share one that is not empty.
type Identity struct {
	ID string
	// Body is set if the body is signed. The signature covers no header, so anyone who has seen the
	// request could send it again under another ID.
	Body string
}

// Authenticate reports whether the sender knows the secret, and if so which delivery this is. It does
// the same work whatever the secret is, and an empty one admits nobody.
func (r DeliveryRequest) Authenticate(secret []byte) (identity Identity, authentic bool) {
	mac := hmac.New(sha256.New, secret)
	mac.Write(r.Body)
	signed := constantTimeEqual(r.Header.Get("X-Hub-Signature-256"), []byte("sha256="+hex.EncodeToString(mac.Sum(nil))))
	token, hasBearer := protocol.BearerToken(r.Header)
	bearer := constantTimeEqual(token, secret) && hasBearer
	gitLab := constantTimeEqual(r.Header.Get("X-Gitlab-Token"), secret)
	if len(secret) == 0 || !signed && !bearer && !gitLab {
		return Identity{}, false
	}
	// GitLab gives events that follow from one another the same UUID, so its other two headers come first.
	id := cmp.Or(r.Header.Get("X-GitHub-Delivery"), r.Header.Get("Idempotency-Key"), r.Header.Get("Webhook-Id"), r.Header.Get("X-Gitlab-Event-UUID"))
	if id != "" {
		identity.ID = names.Hash(id)
	}
	if signed {
		identity.Body = names.Hash(string(r.Body))
	}
	return identity, true
}

// constantTimeEqual compares digests, so that its time does not tell the secret's length either.
func constantTimeEqual(given string, want []byte) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256(want)
	return hmac.Equal(a[:], b[:])
}

// ParseEvent returns what expressions read as `event`.
func (r DeliveryRequest) ParseEvent() (*expr.Event, error) {
	text, err := r.asJSON()
	if err != nil {
		return nil, err
	}
	event := &expr.Event{Headers: http.Header{}}
	if event.Body, err = expr.ParseJSON(text); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	for name, values := range r.Header {
		if !credential.MatchString(name) {
			event.Headers.Set(name, strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD"))
		}
	}
	return event, nil
}

func (r DeliveryRequest) asJSON() ([]byte, error) {
	text := bytes.TrimSpace(r.Body)
	if len(text) == 0 {
		return []byte("{}"), nil
	}
	// curl calls whatever it sends a form.
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if kind != "application/x-www-form-urlencoded" || text[0] == '{' || text[0] == '[' {
		return text, nil
	}
	form, err := url.ParseQuery(string(text))
	if err != nil {
		return nil, errors.New("body: not a valid form: percent-encode its names and values")
	}
	if len(form) == 1 && form.Has("payload") {
		return []byte(form.Get("payload")), nil
	}
	fields := map[string]string{}
	for name := range form {
		fields[name] = form.Get(name)
	}
	return json.Marshal(fields)
}

// IsPing reports whether an event is GitHub's test of a new webhook. The body tells too, since the
// header could be taken off a signed one.
func IsPing(event *expr.Event) bool {
	body, isObject := event.Body.(traits.Mapper)
	return event.Headers.Get("X-GitHub-Event") == "ping" ||
		isObject && body.Contains(types.String("zen")) == types.True && body.Contains(types.String("hook_id")) == types.True
}
