package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// lister is one use of `windlass list`.
type lister struct {
	*app
	chosen               *selection
	output               *format
	everywhere, recorded bool
	limit                uint32
	resume               string
}

func (a *app) listCommand() *cobra.Command {
	l := &lister{app: a}
	command := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List runs, newest first",
		Example:           "  windlass list --phase Failed,Error\n  windlass list -A -w nightly -o wide\n  windlass list --history --older-than 48h",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE: func(command *cobra.Command, _ []string) error {
			if l.resume != "" && !l.recorded {
				return errors.New("--continue is for a list with --history")
			}
			if l.recorded && !command.Flags().Changed("limit") {
				l.limit = history.DefaultLimit
			}
			return nil
		},
		RunE: a.onCluster(l.run),
	}
	l.chosen, l.output = a.addSelection(command), addFormat(command, append(objectFormats, formatWide)...)
	flags := command.Flags()
	flags.BoolVarP(&l.everywhere, "all-namespaces", "A", false, "Look in every namespace")
	flags.Uint32Var(&l.limit, "limit", 0, "List at most this `number`, or with 0 all; 100 by default with --history")
	flags.BoolVar(&l.recorded, "history", false, "List the recorded runs, deleted ones too, the last to end first")
	flags.StringVar(&l.resume, "continue", "", "With --history, go on from the `place` that the last list ended with")
	return command
}

func (l *lister) run(ctx context.Context, c *cluster, _ []string) error {
	namespace, place := c.namespace, "namespace "+c.namespace
	if l.everywhere {
		namespace, place = "", "any namespace"
	}
	if l.recorded {
		place = "the history of " + place
	}
	runs, next, err := l.find(ctx, c, namespace)
	switch {
	case err != nil:
	case l.output.forPrograms():
		err = printRuns(l.Out, l.output, runs, next)
	case len(runs) == 0 && next != "":
		l.console.Printf("No such runs so far in %s.", place)
	case len(runs) == 0 && l.chosen.narrows():
		l.console.Printf("No such runs in %s.", place)
	case len(runs) == 0:
		l.console.Printf("No runs in %s. To start one: %s run FILE", place, l.program)
	default:
		err = table(l.Out, l.rows(runs, time.Now()))
	}
	if err == nil && next != "" {
		l.console.Printf("There may be more. For the next page, add: --continue %s", next)
	}
	return err
}

func (l *lister) find(ctx context.Context, c *cluster, namespace string) (runs []v1alpha1.WorkflowRun, next string, err error) {
	filter, err := l.chosen.filter(namespace)
	if err != nil {
		return nil, "", err
	}
	if l.recorded {
		return runtree.ListRecordedRuns(ctx, c.gateway, history.Query{Filter: filter, Limit: int(l.limit), Continue: l.resume})
	}
	if runs, err = runtree.ListRuns(ctx, c.client, filter); l.limit > 0 {
		runs = runs[:min(len(runs), int(l.limit))]
	}
	return runs, "", err
}

func printRuns(out io.Writer, output *format, runs []v1alpha1.WorkflowRun, next string) error {
	objects := make([]runtime.Object, len(runs))
	for i := range runs {
		runs[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
		objects[i] = &runs[i]
	}
	if output.chosen != formatName { // whose printer takes no typed list
		objects = []runtime.Object{&v1alpha1.WorkflowRunList{ListMeta: metav1.ListMeta{Continue: next}, Items: append([]v1alpha1.WorkflowRun{}, runs...)}}
	}
	return printObjects(out, output, objects)
}

func (l *lister) rows(runs []v1alpha1.WorkflowRun, now time.Time) [][]string {
	rows := [][]string{{"NAMESPACE", "NAME", "WORKFLOW", "PHASE", "STAGES", "AGE", "TOOK", "REASON", "TRIGGER", "MESSAGE"}}
	for i := range runs {
		run, took := &runs[i], "-"
		state := history.StateOf(run)
		if length, begun := runtree.RunDuration(run, now); begun {
			took = duration.HumanDuration(length)
		}
		rows = append(rows, []string{
			run.Namespace, run.Name, cmp.Or(history.WorkflowOf(run), "-"), string(state.Phase), cmp.Or(run.Status.Progress, "-"),
			duration.HumanDuration(now.Sub(run.CreationTimestamp.Time)), took, cmp.Or(state.Reason, "-"), cmp.Or(run.Labels[v1alpha1.LabelTrigger], "-"), state.Message,
		})
	}
	for i := range rows {
		switch last := len(rows[i]) - 1; {
		case l.output.chosen != formatWide:
			rows[i] = rows[i][:last-1]
		case l.recorded && i == 0:
			rows[i] = slices.Insert(rows[i], last, "UID")
		case l.recorded: // several may have had one name
			rows[i] = slices.Insert(rows[i], last, string(runs[i-1].UID))
		}
		if !l.everywhere {
			rows[i] = rows[i][1:]
		}
	}
	return rows
}
