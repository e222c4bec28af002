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

var runPhases = []string{
	string(v1alpha1.PhasePending), string(v1alpha1.PhaseRunning), string(v1alpha1.PhaseWaiting), string(v1alpha1.PhaseSucceeded),
	string(v1alpha1.PhaseFailed), string(v1alpha1.PhaseError), string(v1alpha1.PhaseCancelled),
}

// selection is the flags that choose among the runs.
type selection struct {
	labels, workflow string
	phases           []string
	olderThan        time.Duration
	flags            *pflag.FlagSet
}

func (a *app) addSelection(command *cobra.Command) *selection {
	flags := command.Flags()
	s := &selection{flags: flags}
	flags.StringVarP(&s.labels, "selector", "l", "", "Only the runs with these `labels`, as for kubectl")
	flags.StringVarP(&s.workflow, "workflow", "w", "", "Only the runs of the Workflow of this `name`")
	flags.StringSliceVar(&s.phases, "phase", nil, "Only the runs in these `phases`, such as Failed,Error")
	flags.DurationVar(&s.olderThan, "older-than", 0, "Only the runs that ended at least this long ago, such as 72h")
	complete(command, "workflow", a.offer(workflowNames))
	complete(command, "phase", cobra.FixedCompletions(runPhases, cobra.ShellCompDirectiveNoFileComp))
	return s
}

func (s *selection) narrows() bool {
	return s.labels != "" || s.workflow != "" || len(s.phases) > 0 || s.olderThan > 0
}

func (s *selection) filter(namespace string) (filter history.Filter, err error) {
	// An unset variable in a script must not widen the choice.
	for flag, value := range map[string]string{"selector": s.labels, "workflow": s.workflow, "phase": strings.Join(s.phases, "")} {
		if s.flags.Changed(flag) && strings.TrimSpace(value) == "" {
			return filter, runtree.UserErrorf("--%s is blank: give it a value, or leave it out", flag)
		}
	}
	filter = history.Filter{Namespace: namespace, Workflow: s.workflow}
	if filter.Labels, err = labels.Parse(s.labels); err != nil {
		return filter, runtree.UserErrorf("--selector: %w", err)
	}
	for _, phase := range s.phases {
		i := slices.IndexFunc(runPhases, func(known string) bool { return strings.EqualFold(known, phase) })
		if i < 0 {
			return filter, runtree.UserErrorf("--phase: a run is never %q: choose from %s", phase, strings.Join(runPhases, ", "))
		}
		filter.Phases = append(filter.Phases, v1alpha1.Phase(runPhases[i]))
	}
	if s.olderThan < 0 {
		return filter, runtree.UserErrorf("--older-than: %s is negative: write an age, such as 72h", s.olderThan)
	} else if s.olderThan > 0 {
		filter.FinishedBefore = time.Now().Add(-s.olderThan)
	}
	return filter, nil
}

func (s *selection) runs(ctx context.Context, c *cluster, namespace string) ([]v1alpha1.WorkflowRun, error) {
	filter, err := s.filter(namespace)
	if err != nil {
		return nil, err
	}
	return runtree.ListRuns(ctx, c.client, filter)
}

// named returns each run once, or an error if one is not there.
func (c *cluster) named(ctx context.Context, names []string) (runs []v1alpha1.WorkflowRun, err error) {
	for _, name := range names {
		run, err := runtree.FindRun(ctx, c.client, c.namespace, name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(runs, func(known v1alpha1.WorkflowRun) bool { return known.UID == run.UID }) {
			runs = append(runs, *run)
		}
	}
	return runs, nil
}
