package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/convert"
	"windlass.dev/windlass/internal/convert/source"
)

const convertHelp = `Convert Argo's Workflows, WorkflowTemplates, ClusterWorkflowTemplates and CronWorkflows to
Windlass's objects, and print them. Include the files of the templates that they refer to. Objects
that are not Argo's are printed unchanged.

Where the result behaves differently from the original, a warning goes to standard error. An
object that cannot be converted is left out, and then the exit code is 1.`

const convertExample = `  # Convert a folder
  windlass convert argo/ >workflows.yaml

  # Convert one workflow, and try it on this machine
  windlass convert hello.yaml | windlass run --local -`

// convertOptions holds the flags of `windlass convert`.
type convertOptions struct {
	*app
	images []string
	strict bool
}

func (a *app) convertCommand() *cobra.Command {
	o := &convertOptions{app: a}
	command := &cobra.Command{
		Use:     "convert FILE...",
		Short:   "Convert Argo workflows to Windlass",
		Long:    convertHelp,
		Example: convertExample,
		Args:    requireFiles,
		RunE:    o.run,
	}
	command.Flags().StringArrayVar(&o.images, "image", nil,
		"Replace an image, as `old=new`. The tag of the old one can be left out. Can be repeated")
	command.Flags().BoolVar(&o.strict, "strict", false, "Also exit with 1 if there is a warning")
	return command
}

func (o *convertOptions) run(command *cobra.Command, paths []string) error {
	imageReplacements, err := parsePairs("--image", o.images)
	if err != nil {
		return exitError{exitRefused, err}
	}
	var files []convert.File
	readErrs := manifest.ForEachFile(paths, o.In, func(name string, content io.Reader) error {
		// One byte more than the limit lets the converter see that the file is too large.
		data, err := io.ReadAll(io.LimitReader(content, source.MaxBytes+1))
		files = append(files, convert.File{Name: name, Data: data})
		return err
	})
	for _, err := range readErrs {
		o.stderr.Error(err.Error())
	}
	result, err := convert.Files(command.Context(), files, imageReplacements)
	if err != nil {
		return exitError{exitFailed, err}
	}
	if err := o.printResult(result); err != nil {
		return exitError{exitFailed, err}
	}
	isFailure := func(finding source.Finding) bool { return finding.Fatal || o.strict }
	if readErrs != nil || slices.ContainsFunc(result.Findings, isFailure) {
		return exitError{code: exitFailed}
	}
	return nil
}

func (o *convertOptions) printResult(result convert.Result) error {
	for _, finding := range result.Findings {
		if finding.Fatal {
			o.stderr.Error(finding.String())
		} else {
			o.stderr.Warn(finding.String())
		}
	}
	if result.Converted+result.Refused+len(result.Findings) == 0 {
		return errors.New("the input holds none of Argo's objects: give files with `apiVersion: argoproj.io/v1alpha1`")
	}
	if _, err := io.WriteString(o.Out, strings.Join(result.Documents, "---\n")); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	o.stderr.Printf("%s converted, %d left out", pluralize(result.Converted, "object"), result.Refused)
	return nil
}
