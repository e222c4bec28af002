package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/view/runtree"
)

// The values of --output.
const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
	formatName = "name"
	// formatJSONPath is followed by a template.
	formatJSONPath = "jsonpath="
)

var (
	// objectFormats are the formats in which a Kubernetes object can be printed.
	objectFormats = []string{formatJSON, formatYAML, formatName, formatJSONPath}
	// objectFormatsAndWide is for the commands whose own format has a wide variant.
	objectFormatsAndWide = slices.Concat(objectFormats, []string{formatWide})
)

// outputFormat is the flag --output. It implements pflag.Value.
type outputFormat struct {
	// value is empty for the command's own format.
	value   string
	choices []string
}

func addOutputFlag(command *cobra.Command, choices ...string) *outputFormat {
	format := &outputFormat{choices: choices}
	usage := "Print in another format: " + strings.Join(choices, ", ")
	command.Flags().VarP(format, "output", "o", strings.Replace(usage, formatJSONPath, formatJSONPath+"TEMPLATE", 1))
	registerFlagCompletion(command, "output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return format
}

func (f *outputFormat) String() string { return f.value }

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(text string) error {
	isJSONPath := strings.HasPrefix(text, formatJSONPath)
	choice := text
	if isJSONPath {
		choice = formatJSONPath
	}
	if !slices.Contains(f.choices, choice) {
		return fmt.Errorf("choose one of %s", strings.Join(f.choices, ", "))
	}
	f.value = text
	if isJSONPath {
		// Report a mistake in the template before the command does anything.
		_, err := f.newPrinter()
		return err
	}
	return nil
}

// isMachineReadable reports whether the user has asked for a format other than the command's own, normal or wide.
func (f *outputFormat) isMachineReadable() bool { return f.value != "" && !f.isWide() }

func (f *outputFormat) isWide() bool { return f.value == formatWide }

func (f *outputFormat) newPrinter() (printers.ResourcePrinter, error) {
	return genericclioptions.NewPrintFlags("").WithTypeSetter(manager.Scheme()).WithDefaultOutput(f.value).ToPrinter()
}

// printObjects prints Kubernetes objects as kubectl would.
func printObjects[T runtime.Object](out io.Writer, format *outputFormat, objects []T) error {
	printer, err := format.newPrinter()
	if err != nil {
		return err
	}
	for _, object := range objects {
		err := printer.PrintObj(object, out)
		if err != nil && strings.HasPrefix(format.value, formatJSONPath) {
			// The rest of the printer's message is a dump of the whole object.
			problem, _, _ := strings.Cut(err.Error(), ". Printing more information")
			return runtree.UserErrorf("--output: %s", problem)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// printJSONOrYAML prints a value that is not a Kubernetes object.
func printJSONOrYAML[T any](out io.Writer, format *outputFormat, value T) error {
	if format.value == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = out.Write(text)
	return err
}

// printTable prints rows in aligned columns.
func printTable(out io.Writer, rows [][]string) error {
	writer := printers.GetNewTabWriter(out)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = console.Escape(cell, "")
		}
		_, _ = fmt.Fprintln(writer, strings.TrimRight(strings.Join(cells, "\t"), "\t")) // Flush reports a failure.
	}
	return writer.Flush()
}

// pluralize returns text such as "1 object" or "3 objects".
func pluralize(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
