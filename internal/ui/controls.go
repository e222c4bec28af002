package ui

import (
	"context"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// maxFormSize is more than the API server would store for a run.
const maxFormSize = 4 << 20

// formHandler returns a handler for a form that the script posts. The response is the URL that handle returns, to which
// the script then goes. If it is empty, the script stays on the page.
func formHandler(handle func(*http.Request) (nextURL string, err error)) http.HandlerFunc {
	return textErrorHandler(func(w http.ResponseWriter, r *http.Request) error {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		if err := r.ParseForm(); err != nil {
			return runtree.UserErrorf("the form cannot be read, and may have at most 4 MiB: %w", err)
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		nextURL, err := handle(r.WithContext(ctx))
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, nextURL) // This fails only if the browser has disconnected.
		return nil
	})
}

// startRun creates a run of a Workflow, with the params from its start form.
func (s *Server) startRun(r *http.Request) (nextURL string, err error) {
	workflow, err := runtree.FindWorkflow(r.Context(), s.Client, r.PathValue("namespace"), r.PathValue("name"))
	if err != nil {
		return "", err
	}
	form := newStartForm(workflow)
	if r.PostForm.Has("version") && r.PostFormValue("version") != form.Version {
		return "", runtree.UserErrorf("the workflow's params have changed: check the form, and start it again")
	}
	params, err := parseFields(form.Fields, r.PostForm)
	if err != nil {
		return "", err
	}
	return s.createRun(r.Context(), &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    workflow.Namespace,
			GenerateName: names.LabelValue(workflow.Name) + "-",
			Labels:       actions.InheritedLabels(workflow),
		},
		Spec: v1alpha1.WorkflowRunSpec{WorkflowRef: &v1alpha1.WorkflowRef{Name: workflow.Name}, Params: params},
	})
}

func (s *Server) createRun(ctx context.Context, run *v1alpha1.WorkflowRun) (nextURL string, err error) {
	if err := s.Client.Create(ctx, run); err != nil {
		return "", fmt.Errorf("creating the run: %w", err)
	}
	return runLink(run.Namespace, run.Name), nil
}

// controlRun handles the buttons on a run's page. The form's field `order` says which button was pressed, and `uid`
// which run the page showed.
func (s *Server) controlRun(r *http.Request) (nextURL string, err error) {
	ctx := r.Context()
	loaded, err := s.loadRun(r)
	if err != nil {
		return "", err
	}
	// The loaded run may be shared with other requests, and the actions modify it.
	run := loaded.Run.DeepCopy()
	if string(run.UID) != r.PostFormValue("uid") {
		return "", runtree.UserErrorf(
			"another run has taken the name %s: check the page before you press the button again", run.Name)
	}
	switch action := r.PostFormValue("order"); action {
	case "suspend", "resume":
		_, err = actions.Suspend(ctx, s.Client, run, action == "suspend")
	case "stop":
		_, err = actions.Cancel(ctx, s.Client, run, v1alpha1.CancelStop)
	case "terminate":
		_, err = actions.Cancel(ctx, s.Client, run, v1alpha1.CancelTerminate)
	case "rerun":
		err = actions.Rerun(ctx, s.Client, run, r.PostForm["stage"])
	case "resubmit":
		return s.resubmitRun(ctx, loaded.Snapshot)
	case "approve", "reject":
		err = s.answerApproval(r, loaded.Root(), action == "approve")
	default:
		err = runtree.UserErrorf(
			"order: %.40q is none of suspend, resume, stop, terminate, rerun, resubmit, approve and reject", action)
	}
	return "", err
}

func (s *Server) resubmitRun(ctx context.Context, original *runtree.Snapshot) (nextURL string, err error) {
	run, _, err := actions.BuildResubmission(ctx, s.Client, original, nil)
	if err != nil {
		return "", err
	}
	return s.createRun(ctx, run)
}

// answerApproval approves or rejects a stage. The form's field `question` is the UID of the Stage that was shown.
func (s *Server) answerApproval(r *http.Request, root *runtree.Node, approve bool) error {
	stage, err := findNode(root, r.PostFormValue("stage"))
	if err != nil {
		return err
	}
	if !stage.AwaitsApproval() || string(stage.Stage.UID) != r.PostFormValue("question") {
		return runtree.UserErrorf("%s no longer waits for this answer", stage.Title())
	}
	result := v1alpha1.StageResult{Phase: v1alpha1.PhaseFailed, Message: r.PostFormValue("message")}
	if approve {
		result.Phase = v1alpha1.PhaseSucceeded
		result.Outputs, err = parseFields(outputFields(stage.Work().Outputs), r.PostForm)
		if err != nil {
			return err
		}
	}
	return actions.AnswerApproval(r.Context(), s.Client, stage, result)
}

// runControls says which buttons a run's page has.
type runControls struct {
	CanSuspend   bool
	CanResume    bool
	CanStop      bool
	CanTerminate bool
	CanRerun     bool
	CanResubmit  bool
}

func availableControls(snapshot *runtree.Snapshot) runControls {
	run := snapshot.Run
	if run.IsFinished() {
		return runControls{
			CanRerun:    !snapshot.FromHistory && !v1alpha1.IsRestored(run) && actions.HasFailures(run),
			CanResubmit: run.Spec.Nesting == nil,
		}
	}
	return runControls{
		CanSuspend:   !run.Spec.Suspend && run.Spec.Cancel == "",
		CanResume:    run.Spec.Suspend,
		CanStop:      run.Spec.Cancel == "",
		CanTerminate: run.Spec.Cancel != v1alpha1.CancelTerminate,
	}
}
