package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

const listHelp = `List the runs in a namespace, newest first. Nested runs are not listed.

With --history, list the finished runs that history has recorded, including those that have been
deleted. The run that ended last comes first.`

const listExample = `  # List the runs that went wrong
  windlass list --phase Failed,Error

  # List the runs of the Workflow nightly in all namespaces, with their messages
  windlass list -A -w nightly -o wide

  # List the runs that ended more than two days ago, even if they have been deleted
  windlass list --history --older-than 48h`

// listOptions holds the flags of `windlass list`.
type listOptions struct {
	*app
	selection     *selectionFlags
	output        *outputFormat
	allNamespaces bool
	history       bool
	limit         uint32
	continueToken string
}

func (a *app) listCommand() *cobra.Command {
	o := &listOptions{app: a}
	command := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List runs, newest first",
		Long:              listHelp,
		Example:           listExample,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		PreRunE:           o.completeFlags,
		RunE:              a.withCluster(o.run),
	}
	o.selection = a.addSelectionFlags(command)
	o.output = addOutputFlag(command, objectFormatsAndWide...)
	flags := command.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the runs of all namespaces")
	flags.Uint32Var(&o.limit, "limit", 0,
		"List at most this `number` of runs, or all for 0. The default is all, or 100 with --history")
	flags.BoolVar(&o.history, "history", false, "List the runs in history, including deleted ones")
	flags.StringVar(&o.continueToken, "continue", "",
		"With --history, list the next page. The previous page ends with the `token` to give")
	return command
}

// completeFlags checks the flags that depend on --history, and sets their defaults.
func (o *listOptions) completeFlags(command *cobra.Command, _ []string) error {
	if o.continueToken != "" && !o.history {
		return errors.New("--continue is for a list with --history")
	}
	if o.history && !command.Flags().Changed("limit") {
		o.limit = history.DefaultLimit
	}
	return nil
}

func (o *listOptions) run(ctx context.Context, c *cluster, _ []string) error {
	namespace := c.namespace
	if o.allNamespaces {
		namespace = metav1.NamespaceAll
	}
	runs, continueToken, err := o.findRuns(ctx, c, namespace)
	if err != nil {
		return err
	}
	switch {
	case o.output.isMachineReadable():
		err = printRunList(o.Out, o.output, runs, continueToken)
	case len(runs) == 0:
		o.printNoRuns(namespace, continueToken != "")
	default:
		err = printTable(o.Out, o.tableRows(runs, time.Now()))
	}
	if err == nil && continueToken != "" {
		o.stderr.Printf("There may be more. For the next page, add: --continue %s", continueToken)
	}
	return err
}

func (o *listOptions) findRuns(
	ctx context.Context, c *cluster, namespace string,
) (runs []v1alpha1.WorkflowRun, continueToken string, err error) {
	filter, err := o.selection.toFilter(namespace)
	if err != nil {
		return nil, "", err
	}
	if o.history {
		query := history.Query{Filter: filter, Limit: int(o.limit), Continue: o.continueToken}
		return runtree.ListRecordedRuns(ctx, c.gateway, query)
	}
	runs, err = runtree.ListRuns(ctx, c.client, filter)
	if o.limit > 0 {
		runs = runs[:min(len(runs), int(o.limit))]
	}
	return runs, "", err
}

func (o *listOptions) printNoRuns(namespace string, hasMorePages bool) {
	searched := "namespace " + namespace
	if o.allNamespaces {
		searched = "any namespace"
	}
	if o.history {
		searched = "the history of " + searched
	}
	switch {
	case hasMorePages:
		o.stderr.Printf("No such runs so far in %s.", searched)
	case o.selection.isSet():
		o.stderr.Printf("No such runs in %s.", searched)
	default:
		o.stderr.Printf("No runs in %s. To start one: %s run FILE", searched, o.program)
	}
}

func printRunList(out io.Writer, output *outputFormat, runs []v1alpha1.WorkflowRun, continueToken string) error {
	list := &v1alpha1.WorkflowRunList{
		ListMeta: metav1.ListMeta{Continue: continueToken},
		Items:    append([]v1alpha1.WorkflowRun{}, runs...), // An empty list is [] in JSON, and not null.
	}
	items := make([]*v1alpha1.WorkflowRun, len(list.Items))
	for i := range list.Items {
		items[i] = &list.Items[i]
		items[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	}
	if output.value == formatName {
		// The printer of names does not accept a typed list.
		return printObjects(out, output, items)
	}
	return printObjects(out, output, []*v1alpha1.WorkflowRunList{list})
}

// cell is one value in the table, with the heading of its column.
type cell struct{ heading, text string }

// tableRows returns the headings and a row for each run. There must be at least one run.
func (o *listOptions) tableRows(runs []v1alpha1.WorkflowRun, now time.Time) [][]string {
	var headings []string
	for _, cell := range o.cells(&runs[0], now) {
		headings = append(headings, cell.heading)
	}
	rows := [][]string{headings}
	for i := range runs {
		var row []string
		for _, cell := range o.cells(&runs[i], now) {
			row = append(row, cell.text)
		}
		rows = append(rows, row)
	}
	return rows
}

func (o *listOptions) cells(run *v1alpha1.WorkflowRun, now time.Time) []cell {
	state := history.StateOf(run)
	took := "-"
	if runDuration, hasBegun := runtree.RunDuration(run, now); hasBegun {
		took = duration.HumanDuration(runDuration)
	}
	var cells []cell
	if o.allNamespaces {
		cells = append(cells, cell{"NAMESPACE", run.Namespace})
	}
	cells = append(cells,
		cell{"NAME", run.Name},
		cell{"WORKFLOW", cmp.Or(history.WorkflowOf(run), "-")},
		cell{"PHASE", string(state.Phase)},
		cell{"STAGES", cmp.Or(run.Status.Progress, "-")},
		cell{"AGE", duration.HumanDuration(now.Sub(run.CreationTimestamp.Time))},
		cell{"TOOK", took},
		cell{"REASON", cmp.Or(state.Reason, "-")},
	)
	if !o.output.isWide() {
		return cells
	}
	cells = append(cells, cell{"TRIGGER", cmp.Or(run.Labels[v1alpha1.LabelTrigger], "-")})
	if o.history {
		// Several recorded runs may have the same name.
		cells = append(cells, cell{"UID", string(run.UID)})
	}
	return append(cells, cell{"MESSAGE", state.Message})
}
