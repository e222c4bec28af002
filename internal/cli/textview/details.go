package textview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// fact is a label and its text.
type fact [2]string

// Details returns what the tree does not say of a node: where it comes from, what it was given and what it gave.
func (t Tree) Details(node *runtree.Node) (lines []string) {
	if node.Path == "" {
		run := node.Run
		lines = t.section("", []fact{
			{"Workflow", history.WorkflowOf(run)}, {"Trigger", run.Labels[v1alpha1.LabelTrigger]}, {"Scheduled for", moment(run.Spec.ScheduledAt)},
			{"Started", moment(run.Status.StartedAt)}, {"Ended", moment(run.Status.FinishedAt)}, {"Reruns", nonzero(run.RerunCount())},
		})
		return slices.Concat(lines, t.section("Params", valueFacts(runtree.Params(node))), t.section("Outputs", valueFacts(node.Outputs())))
	}
	if node.Execution == nil {
		return nil
	}
	var attempts []fact
	for i, attempt := range node.Execution.Attempts {
		attempts = append(attempts, fact{fmt.Sprint(int(node.Execution.Attempt) - len(node.Execution.Attempts) + i), string(attempt.Phase) + "  " + cmp.Or(attempt.Message, attempt.Reason)})
	}
	return slices.Concat(t.section("Earlier attempts", attempts), t.section("Outputs", valueFacts(node.Execution.Outputs)))
}

func (t Tree) section(title string, facts []fact) []string {
	if facts = slices.DeleteFunc(facts, func(f fact) bool { return f[1] == "" }); len(facts) == 0 {
		return nil
	}
	lines, indent, width := []string{""}, "", 0
	if title != "" {
		lines, indent = append(lines, t.Paint(console.Bold, title)), "  "
	}
	for _, f := range facts {
		width = max(width, len(f[0]))
	}
	for _, f := range facts {
		lines = append(lines, t.join(indent+t.Paint(console.Faint, pad(console.Escape(f[0], ""), width)), console.Escape(f[1], "")))
	}
	return lines
}

func valueFacts(values v1alpha1.Values) (facts []fact) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		text := cmp.Or(runtree.ValueText(value), `""`)
		if ref, artifact := value.Ref(), value.Artifact(); ref != nil {
			text = fmt.Sprintf("(a large %s, %s)", ref.Type, humanize.IBytes(uint64(ref.Size)))
		} else if artifact != nil && artifact.Blob != nil {
			text = fmt.Sprintf("(an artifact, %s)", runtree.SizeText(artifact.Size, artifact.Blob))
		}
		facts = append(facts, fact{name, text})
	}
	return facts
}

func moment(at *metav1.Time) string {
	if at == nil {
		return ""
	}
	return at.Local().Format(time.DateTime + " MST")
}

func nonzero(count int32) string { return pick(count == 0, "", fmt.Sprint(count)) }
