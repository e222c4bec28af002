package namespaces_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/internal/gateway/handover"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/namespaces/namespacestest"
	"windlass.dev/windlass/internal/gateway/problem"
)

func TestAnObjectBelongsToTheNamespaceThatItWasCreatedIn(t *testing.T) {
	g, cluster, start := NewWithT(t), namespacestest.Cluster{}, time.Now()
	directory := namespaces.New(cluster, "")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", CreationTimestamp: metav1.NewTime(start)}}
	first := cluster.Create("team", start)
	g.Expect(directory.Of(t.Context(), pod)).To(HaveField("UID", first))

	delete(cluster, "team")
	g.Expect(directory.Of(t.Context(), pod)).To(HaveField("UID", first))
	cluster.Create("team", start.Add(time.Second))
	g.Expect(directory.Of(t.Context(), pod)).To(HaveField("UID", first))

	restarted := namespaces.New(cluster, "")
	g.Expect(restarted.Of(t.Context(), pod)).To(HaveField("UID", keys.UnknownNamespace))
}

func TestDataIsHandedBackThroughSeveralRestores(t *testing.T) {
	g, cluster := NewWithT(t), namespacestest.Cluster{}
	directory, third := namespaces.New(cluster, ""), cluster.Create("team", time.Now())
	directory.SetDecisions(handover.Decisions{
		handover.NamespaceKey("team", "first"):     "second",
		handover.NamespaceKey("team", "second"):    third,
		handover.NamespaceKey("team", "discarded"): handover.Discard,
		handover.NamespaceKey("team", "cycle"):     "cycle",
		handover.NamespaceKey("other", "stranger"): third,
	})
	g.Expect(directory.Current(t.Context(), "team")).To(HaveField("UIDs()", []string{third, "first", "second"}))
}

func TestAnInstallationForOneNamespaceKnowsNoOther(t *testing.T) {
	g, cluster := NewWithT(t), namespacestest.Cluster{}
	cluster.Create("other", time.Now())
	g.Expect(namespaces.New(cluster, "team").Current(t.Context(), "other")).Error().To(Satisfy(problem.IsNotFound))
}
