package remotepod

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAStrangeServerIsNeitherQuotedNorFollowed(t *testing.T) {
	g := NewWithT(t)
	var followed atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/v1/namespaces/n/pods/moved":
			http.Redirect(w, r, "/onward", http.StatusFound)
		case "/onward":
			followed.Store(true)
		default:
			http.Error(w, "private page", http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	get := func(name string, insecure bool) error {
		config := &rest.Config{
			Host:            server.URL,
			BearerToken:     "word",
			TLSClientConfig: rest.TLSClientConfig{Insecure: insecure},
		}
		pods, err := newConnection(config, nil)
		g.Expect(err).NotTo(HaveOccurred())
		return sanitizeError(pods.Get(t.Context(), client.ObjectKey{Namespace: "n", Name: name}, &corev1.Pod{}))
	}
	g.Expect(get("any", true)).To(MatchError("it answers with status 404, and not as an API server does"))
	g.Expect(get("moved", true)).To(MatchError(ContainSubstring("status 302")))
	g.Expect(followed.Load()).To(BeFalse())
	g.Expect(get("any", false)).To(MatchError(HavePrefix("its certificate is not trusted")))
}

func TestATargetIsWatchedOnlyWhileItIsUsed(t *testing.T) {
	stage, long := client.ObjectKey{Name: "stage"}, time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		usedAt       time.Time
		members      map[client.ObjectKey]bool
		wanted, kept bool
	}{
		"just asked for":    {time.Now().Add(time.Hour), nil, true, true},
		"a Stage at work":   {long, map[client.ObjectKey]bool{stage: true}, true, true},
		"a Stage with pods": {long, map[client.ObjectKey]bool{stage: false}, false, true},
		"no Stage":          {long, nil, false, false},
	} {
		target := &Target{
			targets:    &Targets{},
			lastUsedAt: c.usedAt,
			retainedBy: c.members,
			watchState: WatchState{Synced: true},
		}
		target.targets.byAddress = map[address]*Target{{}: target}
		needsWatch, isRetained := target.releaseIfUnused()
		got := []bool{needsWatch, target.watchState.Synced, isRetained, len(target.targets.byAddress) == 1}
		NewWithT(t).Expect(got).To(Equal([]bool{c.wanted, c.wanted, c.kept, c.kept}), name)
	}
}
