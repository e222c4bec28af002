package trigger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/spec/expr"
)

// The example in GitHub's documentation.
const (
	secret    = "It's a Secret to Everybody"
	body      = "Hello, World!"
	signature = "X-Hub-Signature-256: sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

	form = "Content-Type: application/x-www-form-urlencoded; charset=utf-8"
)

func request(body string, headers ...string) DeliveryRequest {
	r := DeliveryRequest{Header: http.Header{}, Body: []byte(body)}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func TestWhoIsAuthentic(t *testing.T) {
	for header, want := range map[string]bool{
		signature:                         true,
		"Authorization: Bearer " + secret: true,
		"Authorization: bearer " + secret: true,
		"X-Gitlab-Token: " + secret:       true,
		"Accept: */*":                     false,
		signature[:len(signature)-1]:      false,
		signature + "0":                   false,
		"X-Hub-Signature-256: sha256=":    false,
		"X-Hub-Signature-256: " + secret:  false,
		"Authorization: Basic " + secret:  false,
		"Authorization: Bearer It's":      false,
		"X-Gitlab-Token: ":                false,
	} {
		if _, got := request(body, header).Authenticate([]byte(secret)); got != want {
			t.Errorf("%s: got %v", header, got)
		}
	}
	if _, got := request(body+"\n", signature).Authenticate([]byte(secret)); got {
		t.Error("a changed body is authentic")
	}
}

func TestAnEmptySecretAdmitsNobody(t *testing.T) {
	mac := hmac.New(sha256.New, nil)
	for _, header := range []string{
		"Accept: */*",
		"Authorization: Bearer ",
		"X-Hub-Signature-256: sha256=" + hex.EncodeToString(mac.Sum(nil)),
	} {
		if _, got := request("", header).Authenticate(nil); got {
			t.Errorf("%s is authentic", header)
		}
	}
}

func TestIdentity(t *testing.T) {
	g := NewWithT(t)
	identify := func(headers ...string) Identity {
		identity, _ := request(body, headers...).Authenticate([]byte(secret))
		return identity
	}
	const token = "Authorization: Bearer " + secret
	g.Expect(identify(token)).To(BeZero())
	first := identify(signature, "X-GitHub-Delivery: 1")
	g.Expect(identify(signature, token, "X-GitHub-Delivery: 2")).To(And(
		HaveField("Body", And(Equal(first.Body), Not(BeEmpty()))),
		HaveField("ID", Not(Equal(first.ID))),
	))
	for _, name := range []string{"X-GitHub-Delivery", "X-Gitlab-Event-UUID", "Idempotency-Key", "webhook-id"} {
		g.Expect(identify(token, name+": 1")).To(Equal(Identity{ID: first.ID}), name)
	}
}

func TestEvents(t *testing.T) {
	const whole = "${{ event.body }}"
	for _, each := range []struct {
		request    DeliveryRequest
		text, want string
	}{
		{request(`{"id": 9007199254740993}`), whole, `{"id":9007199254740993}`},
		{request(`payload=%7B%22id%22%3A9007199254740993%7D`, form), whole, `{"id":9007199254740993}`},
		{request(`a=1&b=x+y&a=2`, form), whole, `{"a":"1","b":"x y"}`},
		{request(`{"a": "b=c%"}`, form), whole, `{"a":"b=c%"}`},
		{request(``), whole, `{}`},
		{request(`{"a":`, form), whole, "body: not valid JSON"},
		{request(`a=%`, form), whole, "body: not a valid form"},
		{request(`text`), whole, "body: not valid JSON"},
		{request(`{"windlass.dev/artifact": {"blob": {"key": "k"}}}`), whole, "is reserved"},
		{request(``, "X-Kind: a\xff"), "${{ event.headers['X-KIND'] }}", "a\uFFFD"},
		{
			request(``, signature, "X-Hub-Signature: s", "Authorization: s", "X-Gitlab-Token: s",
				"Cookie: s", "X-Api-Key: s", "Idempotency-Key: 1"),
			"${{ event.headers }}", `{"idempotency-key":"1"}`,
		},
	} {
		var got string
		event, err := each.request.ParseEvent()
		if err == nil {
			got, err = expr.Vars{}.WithEvent(event).Render(each.text)
		}
		if got != each.want && (err == nil || !strings.Contains(err.Error(), each.want)) {
			t.Errorf("%s: got %q and %v, want %s", each.request.Body, got, err, each.want)
		}
	}
}

func TestPings(t *testing.T) {
	for want, requests := range map[bool][]DeliveryRequest{
		true:  {request(`{}`, "X-GitHub-Event: ping"), request(`{"zen": "z", "hook_id": 1}`, "X-GitHub-Event: push")},
		false: {request(`{"zen": "z"}`), request(`["zen", "hook_id"]`)},
	} {
		for _, each := range requests {
			if event, err := each.ParseEvent(); err != nil || IsPing(event) != want {
				t.Errorf("%s: want %v, with error %v", each.Body, want, err)
			}
		}
	}
}
