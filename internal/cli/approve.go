package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// maxPathsNamed keeps the error about a long loop of approvals short.
const maxPathsNamed = 10

func (a *app) answerCommand(approve bool) *cobra.Command {
	var (
		all     bool
		outputs []string
	)
	result, done := v1alpha1.StageResult{Phase: v1alpha1.PhaseFailed}, "rejected"
	command := &cobra.Command{
		Use:               "reject RUN [STAGE]",
		Short:             "Fail a stage that waits for approval",
		Example:           `  windlass reject release-x7k2p -m "not on a Friday"`,
		Args:              needRun(2),
		ValidArgsFunction: a.offer(runThenStage),
	}
	if approve {
		result.Phase, done = v1alpha1.PhaseSucceeded, "approved"
		command.Use, command.Short, command.Example = "approve RUN [STAGE]", "Approve a stage that waits for it", "  windlass approve release-x7k2p sign-off --set percent=25"
		command.Flags().StringArrayVar(&outputs, "set", nil, "Give one of the approval's outputs, as `name=value`; may be repeated")
	}
	command.Long = command.Short + ". STAGE may be left out if only one waits.\n" + stageHelp
	command.Flags().StringVarP(&result.Message, "message", "m", "", "Say why")
	command.Flags().BoolVar(&all, "all", false, "Answer every approval that waits, in the run or beneath STAGE")
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		texts, err := submit.ParsePairs("--set", outputs)
		if err != nil {
			return exit{exitRefused, err}
		}
		result.Outputs = actions.StringValues(texts)
		questions, err := c.questions(ctx, args, all)
		for i := 0; i < len(questions) && err == nil; i++ {
			if err = actions.AnswerApproval(ctx, c.client, questions[i], result); err == nil {
				a.results.Printf("%s %s", questions[i].Path, done)
			}
		}
		return err
	})
	return command
}

func (c *cluster) questions(ctx context.Context, args []string, all bool) ([]*runtree.Node, error) {
	seen, err := c.look(ctx, args)
	if err != nil {
		return nil, err
	}
	questions, err := actions.PendingApprovals(seen.Root(), seen.pattern)
	if err != nil || len(questions) == 1 || all {
		return questions, err
	}
	var paths []string
	for _, question := range questions[:min(len(questions), maxPathsNamed)] {
		paths = append(paths, question.Path)
	}
	return nil, runtree.UserErrorf("%d stages wait for approval: name one, such as %s, or add --all", len(questions), strings.Join(paths, ", "))
}
