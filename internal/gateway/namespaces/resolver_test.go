package namespaces_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/namespaces/namespacestest"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func TestAnObjectBelongsToTheNamespaceThatItWasCreatedIn(t *testing.T) {
	g := NewWithT(t)
	cluster := namespacestest.Cluster{}
	start := time.Now()
	resolver := namespaces.NewResolver(cluster, "")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", CreationTimestamp: metav1.NewTime(start)}}
	first := cluster.Create("team", start)
	g.Expect(resolver.ForObject(t.Context(), pod)).To(HaveField("UID", first))

	delete(cluster, "team")
	g.Expect(resolver.ForObject(t.Context(), pod)).To(HaveField("UID", first))
	cluster.Create("team", start.Add(time.Second))
	g.Expect(resolver.ForObject(t.Context(), pod)).To(HaveField("UID", first))

	restarted := namespaces.NewResolver(cluster, "")
	g.Expect(restarted.ForObject(t.Context(), pod)).To(HaveField("UID", keys.UnknownNamespace))
}

func TestDataIsHandedBackThroughSeveralRestores(t *testing.T) {
	g := NewWithT(t)
	cluster := namespacestest.Cluster{}
	resolver := namespaces.NewResolver(cluster, "")
	third := cluster.Create("team", time.Now())
	resolver.SetDecisions(protocol.StorageDecisions{
		protocol.NamespaceDecisionKey("team", "first"):     "second",
		protocol.NamespaceDecisionKey("team", "second"):    third,
		protocol.NamespaceDecisionKey("team", "discarded"): protocol.DecisionDiscard,
		protocol.NamespaceDecisionKey("team", "cycle"):     "cycle",
		protocol.NamespaceDecisionKey("other", "stranger"): third,
	})
	g.Expect(resolver.Current(t.Context(), "team")).To(HaveField("UIDs()", []string{third, "first", "second"}))
}

func TestAnInstallationForOneNamespaceKnowsNoOther(t *testing.T) {
	g := NewWithT(t)
	cluster := namespacestest.Cluster{}
	cluster.Create("other", time.Now())
	g.Expect(namespaces.NewResolver(cluster, "team").Current(t.Context(), "other")).Error().
		To(Satisfy(protocol.IsNotFound))
}
