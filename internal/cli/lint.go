package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/manifest"
)

const lintHelp = `Check Windlass's objects as a cluster would, without a cluster.

Each FILE is a YAML or JSON file, a folder of such files, or - for standard input. Each mistake is
printed with its file, line, column and field, and with how to fix it. The exit code is 1 if there
is a mistake.`

const lintExample = `  # Check every file in a folder
  windlass lint examples/

  # Check what kustomize generates
  kubectl kustomize deploy | windlass lint -`

// lintOptions holds the flags of `windlass lint`.
type lintOptions struct {
	*app
	output *outputFormat
	strict bool
}

func (a *app) lintCommand() *cobra.Command {
	o := &lintOptions{app: a}
	command := &cobra.Command{
		Use:     "lint FILE...",
		Short:   "Check workflow files for mistakes, without a cluster",
		Long:    lintHelp,
		Example: lintExample,
		Args:    requireFiles,
		RunE:    o.run,
	}
	o.output = addOutputFlag(command, formatJSON, formatYAML)
	command.Flags().BoolVar(&o.strict, "strict", false, "Count warnings as mistakes")
	return command
}

func requireFiles(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("name at least one file or folder, or - for standard input")
	}
	return nil
}

func (o *lintOptions) run(command *cobra.Command, paths []string) error {
	objects, readErrs := manifest.Read(paths, o.In)
	report, err := manifest.Lint(command.Context(), objects)
	if err != nil {
		return exitError{exitFailed, err}
	}
	if report.Checked == 0 && readErrs == nil {
		return exitError{exitFailed, errors.New(manifest.ExplainNoWindlassObjects(objects))}
	}
	report.Findings = append(manifest.ReadErrorFindings(readErrs), report.Findings...)
	report.SortByLine()
	if err := o.printReport(report); err != nil {
		return exitError{exitFailed, err}
	}
	if report.ErrorCount() > 0 || (o.strict && len(report.Findings) > 0) {
		return exitError{code: exitFailed}
	}
	return nil
}

func (o *lintOptions) printReport(report manifest.LintReport) error {
	if o.output.isMachineReadable() {
		return printJSONOrYAML(o.Out, o.output, report)
	}
	for _, finding := range report.Findings {
		if finding.Severity == manifest.SeverityError {
			o.stdout.Error(finding.String())
		} else {
			o.stdout.Warn(finding.String())
		}
	}
	o.stderr.Printf("%s checked, %s", pluralize(report.Checked, "object"), pluralize(report.ErrorCount(), "mistake"))
	return nil
}
