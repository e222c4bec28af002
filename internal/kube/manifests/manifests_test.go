package manifests

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestObjectsComeAfterThoseThatTheyNeed(t *testing.T) {
	g := NewWithT(t)
	objects, err := BuildDefault()
	g.Expect(err).NotTo(HaveOccurred())
	var kinds []string
	for _, object := range objects {
		kinds = append(kinds, object.GetKind())
	}
	order := []string{"Namespace", "CustomResourceDefinition", "Deployment", "ValidatingWebhookConfiguration"}
	otherKinds := func(kind string) bool { return !slices.Contains(order, kind) }
	g.Expect(slices.Compact(slices.DeleteFunc(kinds, otherKinds))).To(Equal(order))
}
