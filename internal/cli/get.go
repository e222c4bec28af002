package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/textview"
	"windlass.dev/windlass/internal/view/runtree"
)

const stageHelp = `STAGE is a stage's name, STAGE#INDEX an item of a loop, and STAGE/STAGE a stage of a nested run.
STAGE@ATTEMPT is an earlier attempt at a nested run that was retried.`

func (a *app) getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "get RUN [STAGE]",
		Short:             "Show a run or a stage: its tree, params and outputs",
		Long:              "Show a run or a stage. What has succeeded is folded, and so is a long loop: name it to open it.\n" + stageHelp,
		Example:           "  windlass get @latest\n  windlass get release-x7k2p deploy#2 -o wide",
		Args:              needRun(2),
		ValidArgsFunction: a.offer(runThenStage),
	}
	output := addFormat(command, append(objectFormats, formatWide)...)
	a.addRound(command)
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		seen, nodes, err := c.lookAt(ctx, args)
		if err != nil {
			return err
		}
		if output.forPrograms() {
			objects, err := objectsOf(nodes)
			return errors.Join(err, printObjects(a.Out, output, objects))
		}
		out := a.results
		tree := textview.Tree{Paint: out.Paint, Wide: output.chosen == formatWide, Now: time.Now()}
		if !tree.Wide {
			tree.Width, _ = out.Size()
		}
		for _, node := range nodes {
			out.Lines(tree.Draw(node))
			out.Lines(tree.Details(node))
		}
		if seen.FromHistory {
			a.console.Printf("This is the run as history has it.")
		}
		if seen.Run.Status.Round.Number > 0 && a.round == nil {
			a.console.Printf("It has been rerun. To see its first round: %s --round 0", c.hints.Windlass("get", seen.hinted()))
		}
		if nodes[0].Failed() {
			a.console.Printf("To see why: %s", c.hints.Windlass("why", seen.hinted(), args[1:]...))
		}
		return nil
	})
	return command
}

// objectsOf returns the run's object, or the Stages that hold the records of some nodes. For an item, the status is the item's own.
func objectsOf(nodes []*runtree.Node) (objects []client.Object, err error) {
	for _, node := range nodes {
		switch {
		case node.Path == "":
			objects = append(objects, node.Run)
		case node.StatusOwner == nil:
			return nil, runtree.UserErrorf("%s has not run, so it has no object: leave out --output", node.Title())
		case node.Index != nil && node.Execution != nil:
			item := *node.StatusOwner
			item.Status = v1alpha1.StageStatus{ExecutionStatus: *node.Execution}
			objects = append(objects, &item)
		default:
			objects = append(objects, node.StatusOwner)
		}
	}
	return objects, nil
}
