package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
)

// purposes leads up to the command of each action.
var purposes = map[runtree.Action]string{
	runtree.ActionLogs: "For the whole log", runtree.ActionApprove: "To approve", runtree.ActionReject: "To reject", runtree.ActionResume: "To resume",
	runtree.ActionRerun: "To run again what did not succeed", runtree.ActionResubmit: "To start afresh", runtree.ActionWatch: "To follow it",
	runtree.ActionDescribe: "For the pod's events",
}

func (a *app) whyCommand() *cobra.Command {
	var tail uint16
	command := &cobra.Command{
		Use:               "why RUN [STAGE]",
		Short:             "Say what a run is waiting for, or why it failed",
		Long:              "Say what a run is waiting for or why it failed, with the last lines of the logs and what to try next.\n" + stageHelp,
		Example:           "  windlass why @latest\n  windlass why release-x7k2p publish",
		Args:              needRun(2),
		ValidArgsFunction: a.offer(runThenStage),
	}
	output := addFormat(command, formatJSON, formatYAML)
	command.Flags().Uint16Var(&tail, "tail", 10, "The `number` of lines of each log")
	a.addRound(command)
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		seen, nodes, err := c.lookAt(ctx, args)
		if err != nil {
			return err
		}
		if len(nodes) > 1 {
			return runtree.UserErrorf("%s is in each item of a loop: name one, such as %s", args[1], nodes[0].Path)
		}
		why := runtree.Explain(nodes[0])
		if tail > 0 {
			runlog.AddLogsToCauses(ctx, &why, int(tail), func() (*runlog.Reader, error) { return c.logsOf(ctx, seen.Snapshot) })
		}
		if output.forPrograms() {
			return encode(a.Out, output, why)
		}
		a.explain(c, seen.hinted(), why)
		return nil
	})
	return command
}

func (a *app) explain(c *cluster, run *v1alpha1.WorkflowRun, why runtree.Explanation) {
	out := a.results
	out.Status("", console.ColourOf(why.Phase), why.Summary, "")
	for _, cause := range why.Causes {
		out.Printf("")
		out.Status("", console.Bold, cause.Summary, "")
		for _, line := range cause.Log {
			out.Log(" ", line)
		}
		if cause.LogProblem != "" {
			out.Printf("  Its log cannot be shown: %s", cause.LogProblem)
		}
		if cause.Blocks != nil {
			out.Printf("  It holds up %s.", strings.Join(cause.Blocks, ", "))
		}
		if cause.Advice != "" {
			out.Printf("  %s", cause.Advice)
		}
		for _, action := range cause.Next {
			out.Status("  "+purposes[action]+":", console.Cyan, c.hints.ForAction(action, run, cause.Node), "")
		}
	}
	if why.More > 0 {
		out.Printf("")
		out.Status("To see the "+count(why.More, "other")+":", console.Cyan, c.hints.Windlass("get", run), "")
	}
	for i, action := range why.Next {
		if i == 0 {
			out.Printf("")
		}
		out.Status(purposes[action]+":", console.Cyan, c.hints.ForAction(action, run, nil), "")
	}
}
