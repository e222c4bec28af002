package fail

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds/kind"
)

func TestTheMessageIsRendered(t *testing.T) {
	g := NewWithT(t)
	result, err := Definition.Evaluate(kind.Input{Work: &v1alpha1.Work{Fail: "${{ 1 + 1 }} left"}, Vars: expr.Vars{}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result).To(Equal(kind.Fail(v1alpha1.ReasonFail, "2 left")))

	_, err = Definition.Evaluate(kind.Input{Work: &v1alpha1.Work{Fail: "${{ 1 / 0 }}"}, Vars: expr.Vars{}})
	g.Expect(err).To(MatchError(HavePrefix("fail: ")))
}
