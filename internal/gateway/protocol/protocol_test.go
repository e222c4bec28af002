package protocol_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/gateway/protocol"
)

func TestBearerToken(t *testing.T) {
	for _, test := range []struct {
		header, want string
		wantFound    bool
	}{
		{"Bearer abc", "abc", true},
		{"bearer abc", "abc", true},
		{"Bearer ", "", true},
		{"Basic abc", "", false},
		{"Bearerabc", "", false},
		{"", "", false},
	} {
		token, found := protocol.BearerToken(http.Header{"Authorization": {test.header}})
		if token != test.want || found != test.wantFound {
			t.Errorf("%q: got %q and %t, want %q and %t", test.header, token, found, test.want, test.wantFound)
		}
	}
}

func TestAnErrorKeepsItsStatusWhenWrapped(t *testing.T) {
	g := NewWithT(t)
	notFound := fmt.Errorf("reading: %w", protocol.Errorf(http.StatusNotFound, "no %s", "blob"))
	g.Expect(notFound).To(MatchError("reading: no blob"))
	g.Expect(protocol.StatusOf(notFound)).To(Equal(http.StatusNotFound))
	g.Expect(protocol.IgnoreNotFound(notFound)).To(Succeed())

	plain := errors.New("connection refused")
	g.Expect(protocol.StatusOf(plain)).To(Equal(http.StatusServiceUnavailable))
	g.Expect(protocol.IgnoreNotFound(plain)).To(MatchError(plain))
}

func TestOwnerUIDFollowsHandBacks(t *testing.T) {
	decisions := protocol.StorageDecisions{
		protocol.NamespaceDecisionKey("team", "first"):   "second",
		protocol.NamespaceDecisionKey("team", "second"):  "third",
		protocol.NamespaceDecisionKey("team", "older"):   "dropped",
		protocol.NamespaceDecisionKey("team", "dropped"): protocol.DecisionDiscard,
		protocol.NamespaceDecisionKey("team", "cycle"):   "cycle",
	}
	for uid, want := range map[string]string{
		"first": "third", "third": "third", "older": "dropped", "dropped": "dropped", "cycle": "cycle",
	} {
		if got := decisions.OwnerUID("team", uid); got != want {
			t.Errorf("the data of %s belongs to %s, want %s", uid, got, want)
		}
	}
	g := NewWithT(t)
	g.Expect(decisions.OwnerUID("other", "first")).To(Equal("first"))
	g.Expect(decisions.InheritedUIDs("team", "third")).To(Equal([]string{"first", "second"}))
}

func TestIsKubeletErrorMatchesOnlyTheStartOfTheText(t *testing.T) {
	g := NewWithT(t)
	g.Expect(protocol.IsKubeletError("failed to open log file \"/var/log/0.log\"")).To(BeTrue())
	g.Expect(protocol.IsKubeletError("my program: failed to open log file x")).To(BeFalse())
}
