package scope

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestTheSelectorsAgreeWithContains(t *testing.T) {
	blue := AddInstanceLabel(map[string]string{}, "blue")
	for _, c := range []struct {
		instance string
		labels   labels.Set
		want     bool
	}{
		{"", AddInstanceLabel(map[string]string{}, ""), true},
		{"", blue, false},
		{"", labels.Set{v1alpha1.LabelInstance: ""}, false},
		{"blue", blue, true},
		{"blue", nil, false},
		{"green", blue, false},
	} {
		g, scope := NewWithT(t), Scope{Instance: c.instance}
		g.Expect(scope.Contains(&metav1.ObjectMeta{Labels: c.labels})).To(Equal(c.want), "%v", c)
		g.Expect(scope.Restrict(labels.Everything()).Matches(c.labels)).To(Equal(c.want), "%v", c)
		g.Expect(scope.OtherInstances().Matches(c.labels)).To(Equal(!c.want), "%v", c)
	}
}

func TestValidateInstance(t *testing.T) {
	longest := strings.Repeat("a", maxInstanceLength)
	for id, isValid := range map[string]bool{"a-1": true, longest: true, longest + "a": false, "": false, "A": false} {
		NewWithT(t).Expect(ValidateInstance(id) == nil).To(Equal(isValid), id)
	}
}
