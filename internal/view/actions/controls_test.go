package actions

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

// patchRecorder is a client.Writer that keeps the body of the last patch.
type patchRecorder struct {
	client.Writer
	body string
}

func (r *patchRecorder) Patch(
	_ context.Context, object client.Object, patch client.Patch, _ ...client.PatchOption,
) error {
	body, err := patch.Data(object)
	r.body = string(body)
	return err
}

func TestRunControls(t *testing.T) {
	type control func(client.Writer, *v1alpha1.WorkflowRun) error
	suspend := func(value bool) control {
		return func(writer client.Writer, run *v1alpha1.WorkflowRun) error {
			_, err := Suspend(t.Context(), writer, run, value)
			return err
		}
	}
	cancel := func(mode v1alpha1.CancelMode) control {
		return func(writer client.Writer, run *v1alpha1.WorkflowRun) error {
			_, err := Cancel(t.Context(), writer, run, mode)
			return err
		}
	}
	rerun := func(stages ...string) control {
		return func(writer client.Writer, run *v1alpha1.WorkflowRun) error {
			return Rerun(t.Context(), writer, run, stages)
		}
	}
	for name, test := range map[string]struct {
		run     string
		control control
		// wantSpec is the spec in the patch. It is empty if there must be no patch.
		wantSpec, wantErr string
	}{
		"suspend": {
			run: `{}`, control: suspend(true), wantSpec: `{"suspend":true}`,
		},
		"resume": {
			run: `{spec: {suspend: true}}`, control: suspend(false), wantSpec: `{"suspend":null}`,
		},
		"suspend again": {
			run: `{spec: {suspend: true}}`, control: suspend(true),
		},
		"suspend a finished run": {
			run: `{status: {phase: Failed}}`, control: suspend(true), wantErr: "already ended",
		},
		"terminate a stopping run": {
			run: `{spec: {cancel: Stop}}`, control: cancel(v1alpha1.CancelTerminate),
			wantSpec: `{"cancel":"Terminate"}`,
		},
		"stop a terminating run": {
			run: `{spec: {cancel: Terminate}}`, control: cancel(v1alpha1.CancelStop),
		},
		"rerun a failed run": {
			run: `{status: {phase: Failed}}`, control: rerun(), wantSpec: `{"rerun":{"count":1}}`,
		},
		"rerun an unfinished run": {
			run: `{status: {phase: Running}}`, control: rerun(), wantErr: "has not ended",
		},
		"rerun a success": {
			run: `{status: {phase: Succeeded}}`, control: rerun(), wantErr: "name those to run",
		},
		"rerun a stage of a success": {
			run: `{status: {phase: Succeeded}}`, control: rerun("a"), wantSpec: `{"rerun":{"count":1,"stages":["a"]}}`,
		},
		"rerun without the last round's stages": {
			run:      `{spec: {rerun: {count: 1, stages: [a]}}, status: {phase: Failed, round: {number: 1}}}`,
			control:  rerun(),
			wantSpec: `{"rerun":{"count":2,"stages":null}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var recorder patchRecorder

			err := test.control(&recorder, runtreetest.New(t).Run("r", test.run))

			if test.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
			} else {
				g.Expect(err).NotTo(HaveOccurred())
			}
			if test.wantSpec != "" {
				g.Expect(recorder.body).To(MatchJSON(`{"metadata":{"uid":"r-uid"},"spec":` + test.wantSpec + `}`))
			} else {
				g.Expect(recorder.body).To(BeEmpty())
			}
		})
	}
}

func TestApprovals(t *testing.T) {
	g := NewWithT(t)
	objects := runtreetest.New(t)
	run := objects.Run("r", `{status: {phase: Running}}`)
	open := objects.Stage(run, "open", `{spec: {approval: {}}, status: {phase: Waiting}}`)
	objects.Stage(run, "answered",
		`{spec: {approval: {}, result: {phase: Succeeded, completedBy: ann}}, status: {phase: Waiting}}`)
	objects.Stage(run, "nap", `{spec: {sleep: 1h}, status: {phase: Running}}`)
	find := func(path string) ([]*runtree.Node, error) {
		pattern, err := runtree.ParsePattern(path)
		g.Expect(err).NotTo(HaveOccurred())
		return PendingApprovals(objects.Node(run, ""), pattern)
	}

	g.Expect(find("answered")).Error().To(MatchError("stage answered has already been answered by ann"))
	g.Expect(find("nap")).Error().To(MatchError("stage nap is not waiting for approval"))
	approvals, err := find("")
	g.Expect(approvals, err).To(HaveExactElements(HaveField("Path", "open")))

	var recorder patchRecorder
	result := v1alpha1.StageResult{Phase: v1alpha1.PhaseSucceeded, Outputs: StringValues(map[string]string{"n": "5"})}
	g.Expect(AnswerApproval(t.Context(), &recorder, approvals[0], result)).To(Succeed())
	g.Expect(recorder.body).To(MatchJSON(
		`{"metadata":{"uid":"` + string(open.UID) + `"},"spec":{"result":{"phase":"Succeeded","outputs":{"n":"5"}}}}`))
}
