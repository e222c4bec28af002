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

// credentialHeader matches the names of the headers that authenticate a sender, whichever product sends them.
// Expressions never see those headers.
var credentialHeader = regexp.MustCompile(`(?i)authorization|cookie|signature|token|secret|api-?key`)

// DeliveryRequest is an HTTP request to a webhook trigger, before it has been authenticated.
type DeliveryRequest struct {
	Header http.Header
	Body   []byte
}

// Identity is how duplicate deliveries are recognised. Both fields are hashes, and may be empty. Two deliveries are the
// same if they share a hash that is not empty.
type Identity struct {
	// ID is the hash of the delivery ID that the sender gave in a header.
	ID string
	// Body is the hash of the body, if the body is signed. The signature covers no header, so without this, anyone who
	// has seen the request could replay it under another ID.
	Body string
}

// Authenticate reports whether the sender knows the secret, and if so returns the delivery's identity. It takes the
// same time whatever the secret is. An empty secret authenticates nobody.
func (r DeliveryRequest) Authenticate(secret []byte) (identity Identity, isAuthentic bool) {
	mac := hmac.New(sha256.New, secret)
	mac.Write(r.Body)
	signature := "sha256=" + hex.EncodeToString(mac.Sum(nil))
	isSigned := constantTimeEqual(r.Header.Get("X-Hub-Signature-256"), []byte(signature))
	token, hasToken := protocol.BearerToken(r.Header)
	hasBearerSecret := constantTimeEqual(token, secret) && hasToken
	hasGitLabSecret := constantTimeEqual(r.Header.Get("X-Gitlab-Token"), secret)
	knowsSecret := isSigned || hasBearerSecret || hasGitLabSecret
	if len(secret) == 0 || !knowsSecret {
		return Identity{}, false
	}

	// GitLab gives the same event UUID to events that follow from one another, so that header is the last choice.
	id := cmp.Or(
		r.Header.Get("X-GitHub-Delivery"),
		r.Header.Get("Idempotency-Key"),
		r.Header.Get("Webhook-Id"),
		r.Header.Get("X-Gitlab-Event-UUID"))
	if id != "" {
		identity.ID = names.Hash(id)
	}
	if isSigned {
		identity.Body = names.Hash(string(r.Body))
	}
	return identity, true
}

// constantTimeEqual compares hashes of its arguments, so that its duration does not reveal the secret's length either.
func constantTimeEqual(actual string, expected []byte) bool {
	actualHash, expectedHash := sha256.Sum256([]byte(actual)), sha256.Sum256(expected)
	return hmac.Equal(actualHash[:], expectedHash[:])
}

// ParseEvent returns what expressions read as `event`.
func (r DeliveryRequest) ParseEvent() (*expr.Event, error) {
	encodedBody, err := r.bodyAsJSON()
	if err != nil {
		return nil, err
	}
	body, err := expr.ParseJSON(encodedBody)
	if err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	event := &expr.Event{Headers: http.Header{}, Body: body}
	for name, values := range r.Header {
		if !credentialHeader.MatchString(name) {
			event.Headers.Set(name, strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD"))
		}
	}
	return event, nil
}

// bodyAsJSON returns the body. It converts a form to a JSON object, and an empty body to an empty object.
func (r DeliveryRequest) bodyAsJSON() ([]byte, error) {
	body := bytes.TrimSpace(r.Body)
	if len(body) == 0 {
		return []byte("{}"), nil
	}
	// By default curl labels everything as a form, even JSON.
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	looksLikeJSON := body[0] == '{' || body[0] == '['
	if mediaType != "application/x-www-form-urlencoded" || looksLikeJSON {
		return body, nil
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return nil, errors.New("body: not a valid form: percent-encode its names and values")
	}
	// GitHub can send its JSON as a form with this one field.
	if len(form) == 1 && form.Has("payload") {
		return []byte(form.Get("payload")), nil
	}
	fields := map[string]string{}
	for name := range form {
		fields[name] = form.Get(name)
	}
	return json.Marshal(fields)
}

// IsPing reports whether an event is the test that GitHub sends to a new webhook. It checks the body as well as the
// header, because someone could replay a signed ping without the header.
func IsPing(event *expr.Event) bool {
	if event.Headers.Get("X-GitHub-Event") == "ping" {
		return true
	}
	body, isObject := event.Body.(traits.Mapper)
	return isObject &&
		body.Contains(types.String("zen")) == types.True &&
		body.Contains(types.String("hook_id")) == types.True
}
