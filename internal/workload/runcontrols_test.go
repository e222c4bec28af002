package workload

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// patchRecorder is a client.Writer that keeps the last patch that it was given.
type patchRecorder struct {
	client.Writer
	patch string
}

func (r *patchRecorder) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
	data, err := patch.Data(obj)
	r.patch = string(data)
	return err
}

func TestRunControlsArePatchedOnlyWhereTheyChangeAndNeverWeakened(t *testing.T) {
	var (
		none      = v1alpha1.RunControls{}
		suspend   = v1alpha1.RunControls{Suspend: true}
		stop      = v1alpha1.RunControls{Cancel: v1alpha1.CancelStop}
		terminate = v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate}
	)
	for name, c := range map[string]struct {
		current, desired v1alpha1.RunControls
		wantPatch        string
	}{
		"no change":            {suspend, suspend, ""},
		"suspend":              {none, suspend, `[{"op":"add","path":"/spec/suspend","value":true}]`},
		"resume":               {suspend, none, `[{"op":"add","path":"/spec/suspend","value":false}]`},
		"terminate after stop": {stop, terminate, `[{"op":"add","path":"/spec/cancel","value":"Terminate"}]`},
		"stop after terminate": {terminate, stop, ""},
		"stop": {none, stop,
			`[{"op":"test","path":"/spec/cancel","value":null},{"op":"add","path":"/spec/cancel","value":"Stop"}]`},
	} {
		g := NewWithT(t)
		recorder := &patchRecorder{}
		g.Expect(PropagateRunControls(t.Context(), recorder, &v1alpha1.Stage{}, c.current, c.desired)).To(Succeed())
		g.Expect(recorder.patch).To(Equal(c.wantPatch), name)
	}
}
