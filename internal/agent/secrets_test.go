package agent

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestWhenAChangedSecretIsReadAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		// The Secret is first read, and changed, at time zero.
		callStartsAt, readsAt time.Duration
		want                  string
	}{
		"not within the TTL":            {0, time.Second, "old"},
		"after the TTL":                 {0, secretCacheTTL + time.Second, "new"},
		"for a call that started later": {time.Second, time.Second, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			secret := &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "login"},
				Data:       map[string][]byte{"token": []byte("old\n")},
			}
			client := kubetest.NewClient(secret)
			clock := kubetest.NewClock()
			secrets := newSecretCache(client, "ns", clock)
			key := v1alpha1.KeyRef{Name: "login", Key: "token"}
			g.Expect(secrets.get(t.Context(), key, kubetest.Now)).To(Equal("old"))
			secret.Data["token"] = []byte("new")
			g.Expect(client.Update(t.Context(), secret)).To(Succeed())

			clock.Step(tc.readsAt)

			g.Expect(secrets.get(t.Context(), key, kubetest.Now.Add(tc.callStartsAt))).To(Equal(tc.want))
		})
	}
}

func TestAMissingSecretIsWaitedFor(t *testing.T) {
	secrets := newSecretCache(kubetest.NewClient(), "ns", kubetest.NewClock())
	_, err := secrets.get(t.Context(), v1alpha1.KeyRef{Name: "login", Key: "token"}, kubetest.Now)
	NewWithT(t).Expect(err).To(MatchError(`waiting for key token of Secret login: secrets "login" not found`))
}
