package pod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/test/literal"
)

func TestPodsShareOnlyWhatIsEqual(t *testing.T) {
	var compactor Compactor
	compact := func(item, owner string) *corev1.Pod {
		pod := literal.Decode[corev1.Pod](t, `{metadata: {labels: {windlass.dev/run: r, windlass.dev/item: "`+item+`"},
			ownerReferences: [{name: `+owner+`}]},
  spec: {containers: [{name: main, image: x, args: ["`+item+`"]}]}}`)
		compactor.Compact(pod)
		return pod
	}
	first, second := compact("1", "a"), compact("2", "b")
	if &first.Spec.Containers[0] != &second.Spec.Containers[0] || len(second.Labels) != 1 {
		t.Errorf("they share too little: %v", second)
	}
	if first.OwnerReferences[0].Name != "a" || second.OwnerReferences[0].Name != "b" {
		t.Errorf("their owners are %v and %v", first.OwnerReferences, second.OwnerReferences)
	}
}
