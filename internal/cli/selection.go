package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/view/runtree"
)

// runPhases are the values of --phase. A run's status never says Waiting, but the filter matches it to a run that waits
// for an approval or is suspended.
var runPhases = []string{
	string(v1alpha1.PhasePending),
	string(v1alpha1.PhaseRunning),
	string(v1alpha1.PhaseWaiting),
	string(v1alpha1.PhaseSucceeded),
	string(v1alpha1.PhaseFailed),
	string(v1alpha1.PhaseError),
	string(v1alpha1.PhaseCancelled),
}

// selectionFlags holds the flags that select runs.
type selectionFlags struct {
	flags     *pflag.FlagSet
	selector  string
	workflow  string
	phases    []string
	olderThan time.Duration
}

func (a *app) addSelectionFlags(command *cobra.Command) *selectionFlags {
	flags := command.Flags()
	s := &selectionFlags{flags: flags}
	flags.StringVarP(&s.selector, "selector", "l", "", "Select the runs with these `labels`, such as team=web")
	flags.StringVarP(&s.workflow, "workflow", "w", "", "Select the runs of the Workflow with this `name`")
	flags.StringSliceVar(&s.phases, "phase", nil, "Select the runs in these `phases`, such as Failed,Error")
	flags.DurationVar(&s.olderThan, "older-than", 0, "Select the runs that ended at least this long ago, such as 72h")
	registerFlagCompletion(command, "workflow", a.completeFromCluster(workflowNames))
	registerFlagCompletion(command, "phase", cobra.FixedCompletions(runPhases, cobra.ShellCompDirectiveNoFileComp))
	return s
}

// isSet reports whether any of the flags narrows the selection.
func (s *selectionFlags) isSet() bool {
	return s.selector != "" || s.workflow != "" || len(s.phases) > 0 || s.olderThan > 0
}

// toFilter validates the flags. The namespace is empty for all namespaces.
func (s *selectionFlags) toFilter(namespace string) (history.Filter, error) {
	if err := s.checkNotBlank(); err != nil {
		return history.Filter{}, err
	}
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return history.Filter{}, runtree.UserErrorf("--selector: %w", err)
	}
	filter := history.Filter{Namespace: namespace, Workflow: s.workflow, Labels: selector}
	for _, text := range s.phases {
		i := slices.IndexFunc(runPhases, func(phase string) bool { return strings.EqualFold(phase, text) })
		if i < 0 {
			return history.Filter{}, runtree.UserErrorf(
				"--phase: a run is never %q: choose from %s", text, strings.Join(runPhases, ", "))
		}
		filter.Phases = append(filter.Phases, v1alpha1.Phase(runPhases[i]))
	}
	if s.olderThan < 0 {
		return history.Filter{}, runtree.UserErrorf(
			"--older-than: %s is negative: write an age, such as 72h", s.olderThan)
	}
	if s.olderThan > 0 {
		filter.FinishedBefore = time.Now().Add(-s.olderThan)
	}
	return filter, nil
}

// checkNotBlank refuses a flag with an empty value. Otherwise an unset variable in a script, as in
// `windlass delete -w "$NAME" --phase Failed`, would select more runs than intended.
func (s *selectionFlags) checkNotBlank() error {
	values := map[string]string{"selector": s.selector, "workflow": s.workflow, "phase": strings.Join(s.phases, "")}
	for flag, value := range values {
		if s.flags.Changed(flag) && strings.TrimSpace(value) == "" {
			return runtree.UserErrorf("--%s is blank: give it a value, or leave it out", flag)
		}
	}
	return nil
}

// listRuns returns the selected runs of the cluster's namespace.
func (s *selectionFlags) listRuns(ctx context.Context, c *cluster) ([]v1alpha1.WorkflowRun, error) {
	filter, err := s.toFilter(c.namespace)
	if err != nil {
		return nil, err
	}
	return runtree.ListRuns(ctx, c.client, filter)
}

// findNamedRuns returns each of the named runs once. It fails if any of them does not exist.
func (c *cluster) findNamedRuns(ctx context.Context, names []string) ([]v1alpha1.WorkflowRun, error) {
	var runs []v1alpha1.WorkflowRun
	for _, name := range names {
		run, err := runtree.FindRun(ctx, c.client, c.namespace, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(runs, func(other v1alpha1.WorkflowRun) bool { return other.UID == run.UID }) {
			runs = append(runs, *run)
		}
	}
	return runs, nil
}
