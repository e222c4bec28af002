package ui

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// stageView is a stage or an item.
type stageView struct {
	Name, Path, Kind, Took string
	Status                 status
	Began                  moment
	// Loop links an item's loop, and Nested the graph of a nested run.
	Loop   *tab
	Nested string
	Causes []causeView
	Needs  []tab
	// MoreCauses and MoreNeeds count what is left out of those lists.
	MoreCauses, MoreNeeds int
	// Question is set while it waits for approval, and Answer afterwards.
	Question   *questionView
	Answer     *v1alpha1.StageResult
	Items      *itemsView
	Attempts   []attemptView
	Log        *logView
	Inputs     []valueView
	Outputs    outputsView
	Definition string
	Pod        string
	// Rerun is true if it can be run again by itself.
	Rerun bool
}

type questionView struct {
	// UID is that of the Stage, so that an answer cannot reach the question of a rerun.
	UID string
	// Wait says who may answer.
	Wait, Prompt string
	Fields       []formField
}

type attemptView struct {
	Number          int32
	Status          status
	Message, Worked string
	// Link chooses its log, or its nested run.
	Link    string
	Current bool
}

type logView struct {
	// Key changes when the log is to be read anew.
	Key, Source string
	Attempt     int32
	Containers  []tab
}

func stageOf(node *runtree.Node, seen sight, at address, now time.Time) *stageView {
	view := &stageView{
		Name: path.Base(node.Path), Path: node.Path, Kind: kindOf(node.Work()), Took: took(node.Duration(now)),
		Status: nodeStatus(node),
		Began:  momentOf(&metav1.Time{Time: node.StartTime()}), Inputs: valuesOf(runtree.Inputs(node)), Outputs: outputsOf(node, at),
	}
	outermost := node.Index == nil && !strings.Contains(node.Path, "/")
	rerunnable := seen.Run.IsFinished() && !seen.FromHistory && !seen.earlier
	view.Rerun = rerunnable && outermost && node.Phase == v1alpha1.PhaseSucceeded
	if node.Definition != nil {
		view.Kind, view.Definition = describe(node.Definition), asYAML(&node.Definition.StageDefinition)
		view.MoreNeeds = max(0, len(node.Definition.Dependencies)-pageSize)
		for _, need := range node.Definition.Dependencies[:min(len(node.Definition.Dependencies), pageSize)] {
			view.Needs = append(view.Needs, tab{Label: need.Name, Link: at.AtStage(path.Join(path.Dir(node.Path), need.Name)).String()})
		}
	}
	if node.Index != nil {
		loop := strings.TrimSuffix(cmp.Or(node.CurrentAttempt, node).Path, node.Name)
		view.Loop = &tab{Label: path.Base(loop), Link: at.AtStage(loop).With("page", strconv.Itoa(int(*node.Index)/pageSize+1)).String()}
	}
	if node.Run != nil && at.Get("in") != node.Path {
		view.Nested = at.With("in", node.Path).String()
	}
	if node.AwaitsApproval() {
		wait, prompt := runtree.ApprovalPrompt(node)
		view.Question = &questionView{UID: string(node.Stage.UID), Wait: wait, Prompt: cut(prompt), Fields: outputFields(node.Work().Outputs)}
	} else {
		view.Causes, view.MoreCauses = causesOf(node, at)
	}
	if node.Execution == nil {
		return view
	}
	if node.Work().Approval != nil {
		view.Answer = node.Stage.Spec.Result
	}
	if node.Loop != nil {
		view.Items = itemsOf(node, at, now)
	} else {
		view.Log = logOf(node, at)
		view.Attempts = attemptsOf(node, at, view.Log, now)
	}
	if view.Log != nil {
		view.Pod = node.Execution.Launch.Name
	}
	return view
}

// causesOf leaves out what only says that work is going on, or has succeeded.
func causesOf(node *runtree.Node, at address) (causes []causeView, more int) {
	why := runtree.Explain(node)
	for _, cause := range why.Causes {
		plain := cause.Phase == v1alpha1.PhaseSucceeded || !cause.Phase.Ended() && cause.Node.Execution != nil
		if !plain || cause.Reason != "" {
			causes = append(causes, causeOf(cause, at))
		}
	}
	// What Why leaves out is less urgent than all that it lists, so it counts only if all of that is a trouble.
	if len(causes) == len(why.Causes) {
		more = why.More
	}
	shown := min(len(causes), maxTroubles)
	return causes[:shown], more + len(causes) - shown
}

// attemptsOf returns the latest attempts, or none if there is only the first.
func attemptsOf(node *runtree.Node, at address, log *logView, now time.Time) (attempts []attemptView) {
	retried := cmp.Or(node.CurrentAttempt, node)
	record := retried.Execution
	if record.Attempt < 2 {
		return nil
	}
	// An item that has ended keeps no outcomes of its earlier attempts.
	const most = 21
	outcomes := append(slices.Clone(record.Attempts), record.Outcome)
	for number := max(1, record.Attempt-most+1); number <= record.Attempt; number++ {
		attempt := attemptView{Number: number, Status: status{Word: "Did not succeed", Kind: "failed"}}
		if i := len(outcomes) - 1 - int(record.Attempt-number); i >= 0 {
			attempt.Status, attempt.Message = statusOf(outcomes[i].Phase), cmp.Or(outcomes[i].Message, outcomes[i].Reason)
		}
		if i := slices.IndexFunc(record.Worked, func(span v1alpha1.WorkSpan) bool { return span.Attempt == number }); i >= 0 {
			attempt.Worked = length(cmp.Or(record.Worked[i].To, &metav1.MicroTime{Time: now}).Sub(record.Worked[i].From.Time))
		}
		if nested := retried.NestedAttempt(number); nested != nil {
			attempt.Link = at.AtStage(nested.Path).With("in", nested.Path).String()
			attempt.Current = nested.Path == node.Path
		} else if log != nil {
			attempt.Link, attempt.Current = at.With("attempt", fmt.Sprint(number)).String(), number == log.Attempt
		}
		attempts = append(attempts, attempt)
	}
	return attempts
}

// logOf returns nil for work that has had no pod.
func logOf(node *runtree.Node, at address) *logView {
	if node.PodNames() == nil {
		return nil
	}
	log, container := &logView{Attempt: max(1, node.Execution.Attempt)}, at.Get("container")
	if chosen := int32(at.number("attempt")); chosen > 0 {
		log.Attempt = min(chosen, log.Attempt)
	} else if node.Execution.Launch.Name == "" { // during a backoff, the last attempt is the one to read
		log.Attempt = max(1, log.Attempt-1)
	}
	log.Source = at.file("log", "stage", node.Path, "attempt", fmt.Sprint(log.Attempt), "container", container)
	log.Key = fmt.Sprint("log-", node.StatusOwner.UID, node.Name, log.Attempt, container)
	var others []string
	for _, step := range node.Work().Steps {
		others = append(others, step.Name)
	}
	if pod := node.Work().Pod; pod != nil {
		for _, sidecar := range pod.Sidecars {
			others = append(others, sidecar.Name)
		}
	}
	for i := 0; others != nil && i <= len(others); i++ {
		name := slices.Concat([]string{""}, others)[i]
		log.Containers = append(log.Containers, tab{cmp.Or(name, "Stage"), at.With("container", name).String(), -1, name == container})
	}
	return log
}
