package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/manifest"
)

func (a *app) lintCommand() *cobra.Command {
	var strict bool
	command := &cobra.Command{
		Use:   "lint FILE...",
		Short: "Check files as a cluster would, without one",
		Long: `Check Windlass's objects in files and folders, or in standard input for -, as a cluster would.
Each mistake is printed with its file, line, column, field and fix. The exit code is 1 if there is any.`,
		Example: "  windlass lint examples/\n  kubectl kustomize deploy | windlass lint -",
		Args:    needFiles,
	}
	output := addFormat(command, formatJSON, formatYAML)
	command.Flags().BoolVar(&strict, "strict", false, "Fail on a warning too: a reference to a Workflow that is not in the files")
	command.RunE = func(command *cobra.Command, paths []string) error {
		objects, unreadable := manifest.Read(paths, a.In)
		report, err := manifest.Lint(command.Context(), objects)
		if err == nil && report.Checked == 0 && unreadable == nil {
			err = errors.New(manifest.ExplainNoWindlassObjects(objects))
		}
		if report.Findings = append(manifest.ReadErrorFindings(unreadable), report.Findings...); err == nil {
			err = a.printReport(output, report)
		}
		if err != nil || report.ErrorCount() > 0 || strict && len(report.Findings) > 0 {
			return exit{exitFailed, err}
		}
		return nil
	}
	return command
}

func (a *app) printReport(output *format, report manifest.LintReport) error {
	if output.forPrograms() {
		return encode(a.Out, output, report)
	}
	out := a.results
	for _, finding := range report.Findings {
		if finding.Severity == manifest.SeverityError {
			out.Error(finding.String())
		} else {
			out.Warn(finding.String() + ", so the params given to it were not checked")
		}
	}
	a.console.Printf("%s checked, %s", count(report.Checked, "object"), count(report.ErrorCount(), "mistake"))
	return nil
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema, with which an editor completes and checks files",
		Example: "  windlass schema >windlass.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			text, err := manifest.JSONSchema()
			if err == nil {
				_, err = fmt.Fprintf(a.Out, "%s\n", text)
			}
			return err
		},
	}
}

func count(number int, noun string) string {
	if number == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", number, noun)
}
