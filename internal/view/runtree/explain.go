package runtree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxCauses keeps an explanation short enough to read, and maxPerLoop leaves room in it for other stages.
const (
	maxCauses  = 6
	maxPerLoop = 3
)

// Explanation says why a run is where it is.
type Explanation struct {
	Run   string         `json:"run"`
	Phase v1alpha1.Phase `json:"phase"`
	// Summary is one sentence.
	Summary string  `json:"summary"`
	Causes  []Cause `json:"causes"`
	// More counts the causes that are left out.
	More int `json:"more,omitempty"`
	// Next is what can be done about the run as a whole.
	Next []Action `json:"next,omitempty"`
}

// Cause is an innermost node that has failed, waits or is at work.
type Cause struct {
	Path           string `json:"path"`
	v1alpha1.State `json:",inline"`
	// Summary says what is the matter, and Advice what tends to help.
	Summary string `json:"summary"`
	Advice  string `json:"advice,omitempty"`
	// Blocks names the stages of the same run that need this one, and have not run.
	Blocks []string `json:"blocks,omitempty"`
	// Log is for the caller to fill in with the last lines of Node's log, or else LogProblem.
	Log        []string `json:"log,omitempty"`
	LogProblem string   `json:"logProblem,omitempty"`
	Next       []Action `json:"next,omitempty"`
	Node       *Node    `json:"-"`
}

// Action is a thing to do next.
type Action string

// The actions.
const (
	ActionLogs     Action = "logs"
	ActionApprove  Action = "approve"
	ActionReject   Action = "reject"
	ActionResume   Action = "resume"
	ActionRerun    Action = "rerun"
	ActionResubmit Action = "resubmit"
	ActionWatch    Action = "watch"
	// ActionDescribe is to look at the pod, and its events.
	ActionDescribe Action = "describe"
)

var verbs = map[v1alpha1.Phase]string{
	v1alpha1.PhasePending: "has not started", v1alpha1.PhaseRunning: "is running", v1alpha1.PhaseWaiting: "is waiting",
	v1alpha1.PhaseSucceeded: "succeeded", v1alpha1.PhaseFailed: "failed", v1alpha1.PhaseError: "ended in error",
	v1alpha1.PhaseCancelled: "was cancelled", v1alpha1.PhaseSkipped: "was skipped", v1alpha1.PhaseOmitted: "was omitted", "": "has not run",
}

// Explain explains a node: the root, or any beneath it.
func Explain(node *Node) Explanation {
	root := node.snapshot.Root()
	e := Explanation{Run: root.Name, Phase: node.Phase, Summary: capital(node.Title()) + " " + verbs[node.Phase] + "."}
	causes := node.causes(nil, &e.More)
	// What a person must answer comes first, and what only takes time comes last.
	slices.SortStableFunc(causes, func(a, b Cause) int { return urgency(b.Node) - urgency(a.Node) })
	e.Causes = append([]Cause{}, causes[:min(len(causes), maxCauses)]...)
	e.More += len(causes) - len(e.Causes)
	switch {
	case len(causes) == 1 && causes[0].Node == node && node.Path != "":
		e.Summary = capital(root.Title()) + " " + verbs[root.Phase] + "."
	case node.Phase == v1alpha1.PhaseRunning && len(causes) > 0 && !slices.ContainsFunc(causes, func(c Cause) bool { return !c.Node.waits() }):
		e.Summary = capital(node.Title()) + " is waiting."
	}
	switch {
	case node.snapshot.FromHistory:
		e.Next = []Action{ActionResubmit}
	case !root.Phase.Ended():
		e.Next = []Action{ActionWatch}
	case v1alpha1.IsRestored(root.Run):
		e.Next = []Action{ActionResubmit}
	case root.Phase != v1alpha1.PhaseSucceeded:
		e.Next = []Action{ActionRerun, ActionResubmit}
	}
	return e
}

func (n *Node) waits() bool {
	return !n.Phase.Ended() && (n.Reason != "" || n.Phase != v1alpha1.PhaseRunning)
}

func urgency(n *Node) int {
	switch {
	case n.Path == "" || n.AwaitsApproval():
		return 4
	case n.Failed():
		return 3
	case n.waits() && n.Reason != "" && n.Reason != v1alpha1.ReasonParallelism && n.Reason != v1alpha1.ReasonSleep:
		return 2
	case n.Phase == v1alpha1.PhaseRunning:
		return 1
	}
	return 0
}

// causes goes down to what explains a node. It counts in more the items that it passes over.
func (n *Node) causes(around *Node, more *int) (found []Cause) {
	var culprits []*Node
	for child := range n.Children() {
		if n.explainedBy(child) {
			culprits = append(culprits, child)
		}
	}
	if n.Loop != nil && len(culprits) > maxPerLoop {
		slices.SortStableFunc(culprits, func(a, b *Node) int { return urgency(b) - urgency(a) })
		*more += len(culprits) - maxPerLoop
		culprits = culprits[:maxPerLoop]
	}
	if culprits == nil && (n.Path != "" || n.Phase != v1alpha1.PhaseSucceeded) || n.ownCause() {
		found = append(found, n.cause(around))
	}
	for _, child := range culprits {
		found = append(found, child.causes(n, more)...)
	}
	if len(found) > 0 && found[0].Blocks == nil {
		found[0].Blocks = n.blocks(around)
	}
	return found
}

// ownCause reports whether the node's state is more than the sum of its children's.
func (n *Node) ownCause() bool {
	suspended := n.Path == "" && n.Run.Spec.Suspend && !n.Phase.Ended()
	return suspended || n.Reason == v1alpha1.ReasonTimedOut || n.Reason == v1alpha1.ReasonBackoff && n.Loop == nil && n.Run == nil ||
		n.Path == "" && n.Phase == v1alpha1.PhaseCancelled
}

func (n *Node) explainedBy(child *Node) bool {
	switch {
	case n.Phase == v1alpha1.PhaseSucceeded:
		return child.Failed()
	case child.Failed():
		return !child.AllowsFailure()
	case n.Phase.Ended():
		return child.Phase == v1alpha1.PhaseCancelled && (n.Reason == v1alpha1.ReasonTimedOut || n.Phase == v1alpha1.PhaseCancelled)
	}
	return !child.Phase.Ended() && (child.Execution != nil || child.Reason != "") && child.Reason != v1alpha1.ReasonSuspended
}

func (n *Node) cause(around *Node) Cause {
	c := Cause{Path: n.Path, State: n.State, Node: n, Summary: n.sentence(), Advice: advice[n.Reason]}
	if n.Path == "" && n.Phase == v1alpha1.PhasePending && n.Reason == "" {
		c.Advice = "If this lasts, check that Windlass's manager is running."
	}
	if n.Failed() && (n.AllowsFailure() || around != nil && around.Phase == v1alpha1.PhaseSucceeded) {
		c.Advice = "The workflow allows this failure."
	}
	switch pods := n.PodNames(); {
	case n.AwaitsApproval():
		c.Next = []Action{ActionApprove, ActionReject}
	case n.Reason == v1alpha1.ReasonSuspended:
		c.Next = []Action{ActionResume}
	case pods != nil && n.Execution.Launch.Name != "" && !n.snapshot.FromHistory && slices.Contains(podTroubles, n.Reason):
		c.Next = []Action{ActionDescribe}
	case pods != nil && (n.Phase != v1alpha1.PhasePending || n.Reason == v1alpha1.ReasonBackoff):
		c.Next = []Action{ActionLogs}
	}
	return c
}

func (n *Node) sentence() string {
	subject, verb, detail := capital(n.Title()), verbs[n.Phase], cmp.Or(n.Message, n.Reason)
	if n.Path == "" {
		subject = "It"
	}
	switch {
	case n.Path == "" && n.Reason == v1alpha1.ReasonSuspended:
		return "It is suspended."
	case n.Path == "" && n.Reason == v1alpha1.ReasonCancelled:
		return "Someone, or a trigger's Replace, ordered it to " + strings.ToLower(string(cmp.Or(n.Run.Spec.Cancel, v1alpha1.CancelStop))) + "."
	case n.waits() && strings.HasPrefix(detail, "waiting "):
		return subject + " is " + detail
	case n.waits() && n.Reason != "" && n.Reason != v1alpha1.ReasonStopping:
		verb = "is waiting"
	case n.Execution == nil && detail == "" && n.Definition != nil && !n.Phase.Ended():
		detail = n.unmetNeeds()
	case n.Phase.Ended() && n.Execution != nil && n.Execution.Attempt > 1:
		verb += fmt.Sprintf(" after %d attempts", n.Execution.Attempt)
	}
	if detail == "" {
		return subject + " " + verb + "."
	}
	return subject + " " + verb + ": " + detail
}

func (n *Node) unmetNeeds() string {
	var needs []string
	for _, need := range n.Definition.Dependencies {
		needs = append(needs, need.Name)
	}
	switch {
	case needs != nil:
		return "it needs " + strings.Join(needs, ", ")
	case n.Definition.IsFinally:
		return "it is in finally"
	}
	return ""
}

// blocks names the stages that have not run for want of this one.
func (n *Node) blocks(around *Node) (blocked []string) {
	if around == nil || n.Definition == nil {
		return nil
	}
	for other := range around.Children() {
		unrun := other.Stage == nil && (!other.Phase.Ended() || other.Reason == v1alpha1.ReasonNeedNotMet)
		if unrun && slices.Contains(other.Definition.Dependencies, n.Definition) {
			blocked = append(blocked, other.Path)
		}
	}
	return blocked
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
