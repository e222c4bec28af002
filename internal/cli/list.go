package cli

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/inspect"
)

func (a *app) listCommand() *cobra.Command {
	var (
		everywhere bool
		limit      uint
	)
	command := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List runs, newest first",
		Example:           "  windlass list --phase Failed,Error\n  windlass list -A -w nightly -o wide",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	chosen, output := a.addSelection(command), addFormat(command, append(objectFormats, formatWide)...)
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "Look in every namespace")
	command.Flags().UintVar(&limit, "limit", 0, "List at most this `number`")
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, _ []string) error {
		namespace, place := c.namespace, "namespace "+c.namespace
		if everywhere {
			namespace, place = "", "any namespace"
		}
		runs, err := chosen.runs(ctx, c, namespace)
		if limit > 0 {
			runs = runs[:min(uint(len(runs)), limit)]
		}
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return printRuns(a.Out, output, runs)
		case len(runs) == 0 && chosen.narrows():
			a.console.Printf("No such runs in %s.", place)
		case len(runs) == 0:
			a.console.Printf("No runs in %s. To start one: %s run FILE", place, a.program)
		default:
			return table(a.Out, runRows(runs, everywhere, output.chosen == formatWide, time.Now()))
		}
		return nil
	})
	return command
}

func printRuns(out io.Writer, output *format, runs []v1alpha1.WorkflowRun) error {
	objects := make([]runtime.Object, len(runs))
	for i := range runs {
		runs[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
		objects[i] = &runs[i]
	}
	if output.chosen != formatName { // whose printer takes no typed list
		objects = []runtime.Object{&v1alpha1.WorkflowRunList{Items: append([]v1alpha1.WorkflowRun{}, runs...)}}
	}
	return printObjects(out, output, objects)
}

func runRows(runs []v1alpha1.WorkflowRun, namespaces, wide bool, now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "NAME", "WORKFLOW", "PHASE", "STAGES", "AGE", "TOOK", "REASON", "TRIGGER", "MESSAGE"}}
	for i := range runs {
		run, took := &runs[i], "-"
		state := inspect.NewSnapshot(run).Root().State
		if length, begun := inspect.RunTook(run, now); begun {
			took = duration.HumanDuration(length)
		}
		rows = append(rows, []string{
			run.Namespace, run.Name, cmp.Or(inspect.WorkflowOf(run), "-"), string(state.Phase), cmp.Or(run.Status.Progress, "-"),
			duration.HumanDuration(now.Sub(run.CreationTimestamp.Time)), took, cmp.Or(state.Reason, "-"), cmp.Or(run.Labels[v1alpha1.LabelTrigger], "-"), state.Message,
		})
	}
	for i := range rows {
		if !wide {
			rows[i] = rows[i][:len(rows[i])-2]
		}
		if !namespaces {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}
