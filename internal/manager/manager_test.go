package manager

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload/pod"
)

func TestDefaultsFollowTheOtherOptions(t *testing.T) {
	g, clock := NewWithT(t), kubetest.NewClock()
	options := Options{Clock: clock, Image: pod.Image{Name: "windlass"}, Scope: scope.Scope{Instance: "blue"}}
	options.setDefaults()
	g.Expect(options.TriggerClock).To(BeIdenticalTo(clock))
	g.Expect(options.Agent.Image).To(Equal(options.Image))
	g.Expect(options.Agent.Instance).To(Equal("blue"))
}

func TestOnlyThePodsOfTheScopeAreCached(t *testing.T) {
	g, options := NewWithT(t), newCacheOptions(scope.Scope{Namespace: "ci", Instance: "blue"})
	g.Expect(options.DefaultNamespaces).To(And(HaveLen(1), HaveKey("ci")))

	var selector labels.Selector
	for object, byObject := range options.ByObject {
		if _, isPod := object.(*corev1.Pod); isPod {
			selector = byObject.Label
		}
	}
	podLabels := labels.Set{v1alpha1.LabelInstance: "blue"}
	g.Expect(selector.Matches(podLabels)).To(BeFalse())
	podLabels[v1alpha1.LabelComponent] = v1alpha1.ComponentStep
	g.Expect(selector.Matches(podLabels)).To(BeTrue())
	podLabels[v1alpha1.LabelInstance] = "green"
	g.Expect(selector.Matches(podLabels)).To(BeFalse())
}
