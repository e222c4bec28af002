package admission

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyARunThatIsNotAppliedLosesItsManagedFields(t *testing.T) {
	const (
		created           = `managedFields: [{manager: kubectl-create, operation: Update}]`
		appliedServerSide = `managedFields: [{manager: flux, operation: Apply}]`
		appliedClientSide = created + `, annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}`
	)
	for _, c := range []struct {
		kind, metadata        string
		isUpdate, wantDropped bool
	}{
		{kind: "WorkflowRun", metadata: created, wantDropped: true},
		{kind: "WorkflowRun", metadata: created, isUpdate: true},
		{kind: "WorkflowRun", metadata: appliedServerSide},
		{kind: "WorkflowRun", metadata: appliedClientSide},
		{kind: "WorkflowRun", metadata: `name: none`},
		{kind: "Workflow", metadata: created},
	} {
		request := Request{Kind: c.kind, Object: toJSON(t, `{metadata: {`+c.metadata+`}, spec: {}}`)}
		if c.isUpdate {
			request.Old = request.Object
		}
		g, patch := NewWithT(t), mustReview(t, request).Patch
		if c.wantDropped {
			g.Expect(patch).To(ConsistOf(HaveField("Path", "/metadata/managedFields")), "%+v", c)
		} else {
			g.Expect(patch).To(BeEmpty(), "%+v", c)
		}
	}
}
