package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/actions"
	"windlass.dev/windlass/internal/view/runtree"
)

// maxApprovalsListed keeps the error about a long loop of approvals short.
const maxApprovalsListed = 10

const approveHelp = `Approve a stage that is waiting for approval, so that the run continues.

You can leave out STAGE if only one stage is waiting. If the approval declares outputs, give them
with --set.

` + stagePathHelp

const approveExample = `  # Approve the only stage that is waiting
  windlass approve @latest

  # Approve the stage "sign-off", and give its output "percent"
  windlass approve release-x7k2p sign-off --set percent=25`

const rejectHelp = `Reject a stage that is waiting for approval. The stage fails.

You can leave out STAGE if only one stage is waiting.

` + stagePathHelp

const rejectExample = `  # Reject the only stage that is waiting, and say why
  windlass reject release-x7k2p -m "not on a Friday"`

// approvalOptions holds the flags of `windlass approve` and `windlass reject`.
type approvalOptions struct {
	*app
	// phase is the phase in which the stage ends, and doneText follows its path in the command's output.
	phase    v1alpha1.Phase
	doneText string

	message string
	outputs []string
	all     bool
}

func (a *app) approveCommand() *cobra.Command {
	o := &approvalOptions{app: a, phase: v1alpha1.PhaseSucceeded, doneText: "approved"}
	command := &cobra.Command{
		Use:     "approve RUN [STAGE]",
		Short:   "Approve a stage that is waiting for approval",
		Long:    approveHelp,
		Example: approveExample,
	}
	command.Flags().StringArrayVar(&o.outputs, "set", nil,
		"Set an output of the approval, as `name=value`. Can be repeated")
	o.bindTo(command)
	return command
}

func (a *app) rejectCommand() *cobra.Command {
	o := &approvalOptions{app: a, phase: v1alpha1.PhaseFailed, doneText: "rejected"}
	command := &cobra.Command{
		Use:     "reject RUN [STAGE]",
		Short:   "Reject a stage that is waiting for approval",
		Long:    rejectHelp,
		Example: rejectExample,
	}
	o.bindTo(command)
	return command
}

// bindTo gives a command the arguments, the flags and the behaviour that approve and reject share.
func (o *approvalOptions) bindTo(command *cobra.Command) {
	command.Args = requireRun(2)
	command.ValidArgsFunction = o.completeFromCluster(runNamesOrStagePaths)
	command.RunE = o.withCluster(o.run)
	command.Flags().StringVarP(&o.message, "message", "m", "", "Record this `text` as the reason for your answer")
	command.Flags().BoolVar(&o.all, "all", false, "Answer every approval that is waiting in the run, or inside STAGE")
}

func (o *approvalOptions) run(ctx context.Context, c *cluster, args []string) error {
	outputs, err := parsePairs("--set", o.outputs)
	if err != nil {
		return exitError{exitRefused, err}
	}
	snapshot, pattern, err := o.loadRunAndPattern(ctx, c, args)
	if err != nil {
		return err
	}
	approvals, err := actions.PendingApprovals(snapshot.Root(), pattern)
	if err != nil {
		return err
	}
	if len(approvals) > 1 && !o.all {
		return ambiguousApprovalError(approvals)
	}
	result := v1alpha1.StageResult{Phase: o.phase, Message: o.message, Outputs: actions.StringValues(outputs)}
	for _, approval := range approvals {
		if err := actions.AnswerApproval(ctx, c.client, approval, result); err != nil {
			return err
		}
		o.stdout.Printf("%s %s", approval.Path, o.doneText)
	}
	return nil
}

func ambiguousApprovalError(approvals []*runtree.Node) error {
	var paths []string
	for _, approval := range approvals[:min(len(approvals), maxApprovalsListed)] {
		paths = append(paths, approval.Path)
	}
	return runtree.UserErrorf("%d stages wait for approval: name one, such as %s, or add --all",
		len(approvals), strings.Join(paths, ", "))
}
