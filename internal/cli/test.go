package cli

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/workflowtest"
)

const testHelp = `Test a workflow's decisions without running its steps, and without a cluster.

Each FILE has the Workflow, a Workflow that it uses, or a ConfigMap that its params read. CASES is
a YAML file. Each case in it gives params, says what chosen stages produce or how they fail, and
expects phases, outputs and rendered values. Every other stage succeeds.

The exit code is 1 if a case fails, and 2 if there is a mistake in a file.`

const testExample = `  # Run the cases of a workflow
  windlass test release.yaml release-cases.yaml

  # Also write a report for a CI system
  windlass test workflows/ release-cases.yaml --junit report.xml`

// testOptions holds the flags of `windlass test`.
type testOptions struct {
	*app
	junitFile string
}

func (a *app) testCommand() *cobra.Command {
	o := &testOptions{app: a}
	command := &cobra.Command{
		Use:     "test FILE... CASES",
		Short:   "Test a workflow with stubs in place of its steps",
		Long:    testHelp,
		Example: testExample,
		Args:    requireFilesAndCases,
		RunE:    o.run,
	}
	command.Flags().StringVar(&o.junitFile, "junit", "", "Write the results to a `file`, as JUnit XML")
	return command
}

func requireFilesAndCases(_ *cobra.Command, args []string) error {
	if len(args) < 2 {
		return errors.New("name the file of the workflow, and then the file of its cases")
	}
	return nil
}

func (o *testOptions) run(command *cobra.Command, args []string) error {
	subject, suite, err := o.readFiles(command.Context(), args[:len(args)-1], args[len(args)-1])
	if _, hasCode := errors.AsType[exitError](err); hasCode {
		return err
	} else if err != nil {
		return exitError{exitRefused, err}
	}

	var results []workflowtest.Result
	failedCount := 0
	for i := range suite.Cases {
		result := subject.Run(&suite.Cases[i])
		results = append(results, result)
		o.printResult(result)
		if len(result.Problems) > 0 {
			failedCount++
		}
	}
	o.stderr.Printf("%s, %d failed", pluralize(len(results), "case"), failedCount)
	if o.junitFile != "" {
		if err := os.WriteFile(o.junitFile, workflowtest.EncodeJUnit(subject.Name, results), 0o644); err != nil {
			return exitError{exitRefused, err}
		}
	}
	if failedCount > 0 {
		return exitError{code: exitFailed}
	}
	return nil
}

// readFiles returns the workflow and its cases. It prints the mistakes that it finds in either.
func (o *testOptions) readFiles(
	ctx context.Context, paths []string, casesPath string,
) (*workflowtest.Subject, *workflowtest.Suite, error) {
	objects, readErrs := manifest.Read(paths, o.In)
	report, err := manifest.Lint(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	cases, findings, err := readCases(casesPath)
	if err != nil {
		return nil, nil, err
	}
	findings = slices.Concat(manifest.ReadErrorFindings(readErrs), report.Findings, findings)
	if err := o.refuseMistakes(findings); err != nil {
		return nil, nil, err
	}
	subject, err := workflowtest.NewSubject(ctx, objects, cases.Content.Workflow)
	if err != nil {
		return nil, nil, err
	}
	return subject, &cases.Content, o.refuseMistakes(cases.Findings(subject.Check(&cases.Content)))
}

func readCases(path string) (*manifest.Document[workflowtest.Suite], []manifest.Finding, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	return manifest.ReadDocument[workflowtest.Suite](path, bytes.NewReader(content))
}

// refuseMistakes prints the findings that are errors, and returns an exitError if there are any.
func (o *testOptions) refuseMistakes(findings []manifest.Finding) (err error) {
	for _, finding := range findings {
		if finding.Severity == manifest.SeverityError {
			o.stderr.Error(finding.String())
			err = exitError{code: exitRefused}
		}
	}
	return err
}

func (o *testOptions) printResult(result workflowtest.Result) {
	if len(result.Problems) == 0 {
		o.stdout.Status("", console.Green, "✓", " "+result.Name)
		return
	}
	o.stdout.Status("", console.Red, "✗", " "+result.Name)
	for _, problem := range result.Problems {
		o.stdout.Printf("    %s", problem)
	}
}
