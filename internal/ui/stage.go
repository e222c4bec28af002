package ui

import (
	"cmp"
	"context"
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

const (
	// maxNeedsShown is how many of the stages that a stage needs are linked.
	maxNeedsShown = 50
	// maxAttemptsShown is how many of the latest attempts are listed.
	maxAttemptsShown = 21
)

// stageView is the side panel for a stage, or for one item of a loop.
type stageView struct {
	Name      string
	Path      string
	Kind      string
	Status    statusView
	Duration  string
	StartedAt timeView

	// ItemLabel is the value of the item that this is, or is a stage of.
	ItemLabel string
	// Loop is set for an item, and links to its loop.
	Loop *link
	// NestedRunLink is set for a stage that has a nested run, and opens that run's graph.
	NestedRunLink string
	Needs         []link
	HiddenNeeds   int
	Causes        []causeView
	HiddenCauses  int

	// Approval is set while the stage is waiting for an approval, and Answer once someone has answered.
	Approval *approvalView
	Answer   *v1alpha1.StageResult

	// A loop has Items. Any other stage can have Attempts and a Log.
	Items    *itemsView
	Attempts []attemptView
	Log      *logView
	Pod      string

	Inputs  []valueView
	Outputs outputsView
	// Definition is the stage's YAML.
	Definition string
	// CanRerun is true if the run can be rerun from this stage.
	CanRerun bool
}

// approvalView is the form with which a user approves or rejects a stage.
type approvalView struct {
	// StageUID is sent with the answer, so that the answer cannot reach the same stage in a later round.
	StageUID string
	// WaitMessage says who may answer.
	WaitMessage string
	Prompt      string
	Fields      []formField
}

type attemptView struct {
	Number   int32
	Status   statusView
	Message  string
	Duration string
	// Link shows the attempt's log or its nested run. It is empty if the attempt has neither.
	Link      string
	IsCurrent bool
}

// logView tells the script which log to stream into the panel.
type logView struct {
	// ElementID changes whenever the script has to start reading another log.
	ElementID  string
	URL        string
	Attempt    int32
	Containers []tab
}

func (s *Server) buildStagePanel(
	ctx context.Context, shown loadedRun, node *runtree.Node, here pageURL, now time.Time,
) *stageView {
	isTopLevelStage := node.Index == nil && !strings.Contains(node.Path, "/")
	isRunRerunnable := shown.Run.IsFinished() && !shown.FromHistory && !shown.isEarlierRound
	view := &stageView{
		Name:      path.Base(node.Path),
		Path:      node.Path,
		ItemLabel: node.ItemLabel,
		Kind:      workloadLabel(node.Work()),
		Status:    nodeStatus(node),
		Duration:  formatNodeDuration(node, now),
		StartedAt: newTimeView(&metav1.Time{Time: node.StartTime()}),
		Inputs:    newValueViews(runtree.Inputs(node)),
		Outputs:   newOutputsView(node, here),
		// A stage that did not succeed is part of every rerun, so only one that succeeded needs the button.
		CanRerun: isRunRerunnable && isTopLevelStage && node.Phase == v1alpha1.PhaseSucceeded,
	}
	if node.Definition != nil {
		view.addDefinition(node, here)
	}
	if node.Index != nil {
		view.Loop = linkToLoop(node, here)
	}
	if node.Run != nil && here.Get("in") != node.Path {
		view.NestedRunLink = here.With("in", node.Path).String()
	}
	if node.AwaitsApproval() {
		view.Approval = newApprovalView(node)
	} else {
		view.Causes, view.HiddenCauses = stageCauses(s.explain(ctx, shown, node), here)
	}
	if node.Execution != nil {
		view.addExecution(node, here, now)
	}
	return view
}

// addDefinition fills in what comes from the stage's definition. An item has none.
func (v *stageView) addDefinition(node *runtree.Node, here pageURL) {
	v.Kind = describeStage(node.Definition)
	v.Definition = formatYAML(&node.Definition.StageDefinition)
	needs := node.Definition.Dependencies
	v.HiddenNeeds = max(0, len(needs)-maxNeedsShown)
	for _, need := range needs[:len(needs)-v.HiddenNeeds] {
		needPath := path.Join(path.Dir(node.Path), need.Name)
		v.Needs = append(v.Needs, link{Label: need.Name, Link: here.WithStage(needPath).String()})
	}
}

// addExecution fills in what exists only once the stage has started.
func (v *stageView) addExecution(node *runtree.Node, here pageURL, now time.Time) {
	if node.Work().Approval != nil {
		v.Answer = node.Stage.Spec.Result
	}
	if node.Loop != nil {
		v.Items = newItemsView(node, here, now)
		return
	}
	v.Log = newLogView(node, here)
	v.Attempts = newAttemptViews(node, here, v.Log, now)
	if v.Log != nil {
		v.Pod = cmp.Or(node.Execution.Launch.Pod, node.Execution.Launch.Name)
	}
}

// linkToLoop links to the page of an item's loop that lists the item.
func linkToLoop(item *runtree.Node, here pageURL) *link {
	// The node may stand for an earlier attempt of the item, whose path is longer.
	itemPath := cmp.Or(item.CurrentAttempt, item).Path
	loopPath := strings.TrimSuffix(itemPath, item.Name)
	pageNumber := int(*item.Index)/pageSize + 1
	return &link{
		Label: path.Base(loopPath),
		Link:  here.WithStage(loopPath).With("page", strconv.Itoa(pageNumber)).String(),
	}
}

func newApprovalView(node *runtree.Node) *approvalView {
	waitMessage, prompt := runtree.ApprovalPrompt(node)
	return &approvalView{
		StageUID:    string(node.Stage.UID),
		WaitMessage: waitMessage,
		Prompt:      truncateForPage(prompt),
		Fields:      outputFields(node.Work().Outputs),
	}
}

// newAttemptViews returns the latest attempts, or nil if there has been only one. shownLog may be nil.
func newAttemptViews(node *runtree.Node, here pageURL, shownLog *logView, now time.Time) []attemptView {
	current := cmp.Or(node.CurrentAttempt, node)
	execution := current.Execution
	if execution.Attempt < 2 {
		return nil
	}
	var views []attemptView
	for number := max(1, execution.Attempt-maxAttemptsShown+1); number <= execution.Attempt; number++ {
		view := newAttemptView(execution, number, now)
		if nestedRun := current.NestedAttempt(number); nestedRun != nil {
			view.Link = here.WithStage(nestedRun.Path).With("in", nestedRun.Path).String()
			view.IsCurrent = nestedRun.Path == node.Path
		} else if shownLog != nil {
			view.Link = here.With("attempt", fmt.Sprint(number)).String()
			view.IsCurrent = number == shownLog.Attempt
		}
		views = append(views, view)
	}
	return views
}

func newAttemptView(execution *v1alpha1.ExecutionStatus, number int32, now time.Time) attemptView {
	// The status has only the latest outcomes. Of the other attempts, all that is known is that they did not succeed.
	view := attemptView{Number: number, Status: statusView{Label: "Did not succeed", Class: "failed"}}
	outcomes := append(slices.Clone(execution.Attempts), execution.Outcome)
	attemptsAgo := int(execution.Attempt - number)
	if attemptsAgo < len(outcomes) {
		outcome := outcomes[len(outcomes)-1-attemptsAgo]
		view.Status = phaseStatus(outcome.Phase)
		view.Message = cmp.Or(outcome.Message, outcome.Reason)
	}

	isThisAttempt := func(span v1alpha1.WorkSpan) bool { return span.Attempt == number }
	if i := slices.IndexFunc(execution.Worked, isThisAttempt); i >= 0 {
		span := execution.Worked[i]
		end := now
		if span.To != nil {
			end = span.To.Time
		}
		view.Duration = formatDuration(end.Sub(span.From.Time))
	}
	return view
}

// newLogView returns nil for work that has never had a pod.
func newLogView(node *runtree.Node, here pageURL) *logView {
	if node.PodNames() == nil {
		return nil
	}
	attempt := max(1, node.Execution.Attempt)
	if requested := int32(here.getNumber("attempt")); requested > 0 {
		attempt = min(requested, attempt)
	} else if node.Execution.Launch.Name == "" {
		// During the backoff before a retry, the current attempt has no pod yet, so the previous one is shown.
		attempt = max(1, attempt-1)
	}
	container := here.Get("container")
	return &logView{
		ElementID:  fmt.Sprint("log-", node.StatusOwner.UID, node.Name, attempt, container),
		URL:        here.fileLink("log", "stage", node.Path, "attempt", fmt.Sprint(attempt), "container", container),
		Attempt:    attempt,
		Containers: newContainerTabs(node.Work(), here),
	}
}

// newContainerTabs returns a tab for the stage's whole log and one for each step and sidecar. It returns nil if the
// stage has only one container.
func newContainerTabs(work *v1alpha1.Work, here pageURL) []tab {
	containerNames := []string{""}
	for _, step := range work.Steps {
		containerNames = append(containerNames, step.Name)
	}
	if work.Pod != nil {
		for _, sidecar := range work.Pod.Sidecars {
			containerNames = append(containerNames, sidecar.Name)
		}
	}
	if len(containerNames) == 1 {
		return nil
	}
	var tabs []tab
	for _, name := range containerNames {
		tabs = append(tabs, tab{
			Label:     cmp.Or(name, "Stage"),
			Link:      here.With("container", name).String(),
			Count:     noCount,
			IsCurrent: name == here.Get("container"),
		})
	}
	return tabs
}
