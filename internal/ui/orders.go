package ui

import (
	"context"
	"io"
	"net/http"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// maxForm is more than the API server would store of a run.
const maxForm = 4 << 20

// act answers a form with the address to go to next, which is empty to stay.
func act(do func(*http.Request) (next string, err error)) http.HandlerFunc {
	return send(func(w http.ResponseWriter, r *http.Request) error {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if err := r.ParseForm(); err != nil {
			return runtree.UserErrorf("the form cannot be read, and may have at most 4 MiB: %w", err)
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		next, err := do(r.WithContext(ctx))
		if err == nil {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, next) // a browser that has left cannot be told
		}
		return err
	})
}

func (s *Server) start(r *http.Request) (string, error) {
	workflow, err := runtree.FindWorkflow(r.Context(), s.Client, r.PathValue("namespace"), r.PathValue("name"))
	if err != nil {
		return "", err
	}
	form := startFormOf(workflow)
	if r.PostForm.Has("version") && r.PostFormValue("version") != form.Version {
		return "", runtree.UserErrorf("the workflow's params have changed: check the form, and start it again")
	}
	params, err := filledIn(form.Fields, r.PostForm)
	if err != nil {
		return "", err
	}
	run := &v1alpha1.WorkflowRun{Spec: v1alpha1.WorkflowRunSpec{
		WorkflowRef: &v1alpha1.WorkflowRef{Name: workflow.Name}, Params: params,
	}}
	run.Namespace, run.GenerateName, run.Labels = workflow.Namespace, names.LabelValue(workflow.Name)+"-", actions.InheritedLabels(workflow)
	return s.create(r.Context(), run)
}

func (s *Server) create(ctx context.Context, run *v1alpha1.WorkflowRun) (string, error) {
	err := s.Client.Create(ctx, run)
	return runLink(run.Namespace, run.Name), err
}

// order carries out what a button of a run's page says, if the run is still the one that the page showed.
func (s *Server) order(r *http.Request) (next string, err error) {
	seen, err := s.look(r)
	if err != nil {
		return "", err
	}
	ctx, run, verb := r.Context(), seen.Run.DeepCopy(), r.PostFormValue("order")
	if string(run.UID) != r.PostFormValue("uid") {
		return "", runtree.UserErrorf("another run has taken the name %s: look at it first", run.Name)
	}
	switch verb {
	case "suspend", "resume":
		_, err = actions.Suspend(ctx, s.Client, run, verb == "suspend")
	case "stop":
		_, err = actions.Cancel(ctx, s.Client, run, v1alpha1.CancelStop)
	case "terminate":
		_, err = actions.Cancel(ctx, s.Client, run, v1alpha1.CancelTerminate)
	case "rerun":
		err = actions.Rerun(ctx, s.Client, run, r.PostForm["stage"])
	case "resubmit":
		run, _, err = actions.BuildResubmission(ctx, s.Client, seen.Snapshot, nil)
		if err == nil {
			return s.create(ctx, run)
		}
	case "approve", "reject":
		err = s.answer(r, seen.Root(), verb == "approve")
	default:
		err = runtree.UserErrorf("order: %.40q is none of suspend, resume, stop, terminate, rerun, resubmit, approve and reject", verb)
	}
	return "", err
}

func (s *Server) answer(r *http.Request, root *runtree.Node, approve bool) error {
	question, err := find(root, r.PostFormValue("stage"))
	if err != nil {
		return err
	}
	if !question.AwaitsApproval() || string(question.Stage.UID) != r.PostFormValue("question") {
		return runtree.UserErrorf("%s no longer waits for this answer", question.Title())
	}
	result := v1alpha1.StageResult{Phase: v1alpha1.PhaseFailed, Message: r.PostFormValue("message")}
	if approve {
		result.Phase = v1alpha1.PhaseSucceeded
		result.Outputs, err = filledIn(outputFields(question.Work().Outputs), r.PostForm)
		if err != nil {
			return err
		}
	}
	return actions.AnswerApproval(r.Context(), s.Client, question, result)
}
