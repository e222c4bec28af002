package approval

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

func TestRenderingLeavesTheSpecAsItIs(t *testing.T) {
	g := NewWithT(t)
	spec := &v1alpha1.Approval{Users: []string{"${{ 'a' + 'nn' }}"}, Groups: []string{"ops"}}
	rendered, err := Render(spec, expr.Vars{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(DescribeApprovers(rendered)).To(Equal("ann or group ops"))
	g.Expect(spec.Users).To(ConsistOf("${{ 'a' + 'nn' }}"))
}

func TestRenderNamesTheFirstFieldThatFails(t *testing.T) {
	broken := []string{"${{ 1 / 0 }}"}
	_, err := Render(&v1alpha1.Approval{Users: broken, Groups: broken}, expr.Vars{})
	NewWithT(t).Expect(err).To(MatchError(HavePrefix("approval.users: ")))
}
