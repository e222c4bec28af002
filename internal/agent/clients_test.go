package agent

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestSecretHeadersFollowARedirectOnlyToTheSameServer(t *testing.T) {
	spec := &v1alpha1.HTTP{Headers: []v1alpha1.Header{{Name: "X-Key", ValueFrom: &v1alpha1.SecretSource{}}}}
	via := []*http.Request{httptest.NewRequestWithContext(t.Context(), http.MethodGet, "https://api.example/a", nil)}
	for address, wantHeaders := range map[string][]string{
		"https://api.example/b":      {"Accept", "Authorization", "X-Key"},
		"https://cdn.api.example/b":  {"Accept"},
		"https://api.example:8443/b": {"Accept"},
		"http://api.example/b":       {"Accept"},
	} {
		g := NewWithT(t)
		next := httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		next.Header = http.Header{"Accept": {"*/*"}, "Authorization": {"a"}, "X-Key": {"b"}, "Referer": {"c"}}
		g.Expect(checkRedirect(spec, next, via)).To(Succeed())
		g.Expect(slices.Sorted(maps.Keys(next.Header))).To(Equal(wantHeaders), address)
	}
}
