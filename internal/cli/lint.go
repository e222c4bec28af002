package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/lint"
	"windlass.dev/windlass/internal/cli/manifest"
)

func (a *app) lintCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "lint FILE...",
		Short: "Check files as a cluster would, without one",
		Long: `Check Windlass's objects in files and folders, or in standard input for -, as a cluster would.
Each mistake is printed with its file, object, field and fix. The exit code is 1 if there is any.`,
		Example: "  windlass lint examples/\n  kubectl kustomize deploy | windlass lint -",
		Args:    needFiles,
		RunE:    func(command *cobra.Command, paths []string) error { return a.lint(command.Context(), paths) },
	}
}

func (a *app) lint(ctx context.Context, paths []string) error {
	objects, unreadable := manifest.Read(paths, a.In)
	report, err := lint.Check(ctx, objects)
	if err != nil {
		return exit{exitFailed, err}
	}
	if report.Checked == 0 && unreadable == nil {
		return exit{exitFailed, errors.New(lint.NothingOfOurs(objects))}
	}
	out := console.New(a.Out)
	for _, err := range unreadable {
		out.Error(err.Error())
	}
	for _, mistake := range report.Mistakes {
		out.Error(mistake)
	}
	for _, reference := range report.Unresolved {
		out.Warn(reference + ", so the params given to it were not checked")
	}
	mistakes := len(unreadable) + len(report.Mistakes)
	a.console.Printf("%s checked, %s", count(report.Checked, "object"), count(mistakes, "mistake"))
	if mistakes > 0 {
		return exit{code: exitFailed}
	}
	return nil
}

func count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
