package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/convert"
	"windlass.dev/windlass/internal/convert/source"
)

func (a *app) convertCommand() *cobra.Command {
	var (
		images []string
		strict bool
	)
	command := &cobra.Command{
		Use:   "convert FILE...",
		Short: "Turn Argo's workflows into Windlass's",
		Long: `Convert Argo's Workflows, WorkflowTemplates, ClusterWorkflowTemplates and CronWorkflows, and print them.
Give the templates that they refer to as well. Objects that are not Argo's pass through.

Each difference in meaning is a warning on standard error. An object with something that cannot be
converted is left out, and then the exit code is 1.`,
		Example: "  windlass convert argo/ >workflows.yaml\n  windlass convert hello.yaml | windlass run --local -",
		Args:    needFiles,
	}
	command.Flags().StringArrayVar(&images, "image", nil, "Replace an image, as `old=new`; old may lack its tag; may be repeated")
	command.Flags().BoolVar(&strict, "strict", false, "Exit with 1 after a warning too")
	command.RunE = func(command *cobra.Command, paths []string) error {
		replacements, err := submit.ParsePairs("--image", images)
		if err != nil {
			return exit{exitRefused, err}
		}
		var files []convert.File
		unreadable := manifest.ForEachFile(paths, a.In, func(name string, content io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(content, source.MaxBytes+1))
			files = append(files, convert.File{Name: name, Data: data})
			return err
		})
		for _, err := range unreadable {
			a.console.Error(err.Error())
		}
		result, err := convert.Files(command.Context(), files, replacements)
		if err == nil {
			err = a.printConversion(result)
		}
		if err != nil || unreadable != nil || slices.ContainsFunc(result.Findings, func(finding source.Finding) bool { return finding.Fatal || strict }) {
			return exit{exitFailed, err}
		}
		return nil
	}
	return command
}

func (a *app) printConversion(result convert.Result) error {
	for _, finding := range result.Findings {
		if finding.Fatal {
			a.console.Error(finding.String())
		} else {
			a.console.Warn(finding.String())
		}
	}
	if result.Converted+result.Refused+len(result.Findings) == 0 {
		return errors.New("the input holds none of Argo's objects: give files with `apiVersion: argoproj.io/v1alpha1`")
	}
	if _, err := io.WriteString(a.Out, strings.Join(result.Documents, "---\n")); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	a.console.Printf("%s converted, %d left out", count(result.Converted, "object"), result.Refused)
	return nil
}
