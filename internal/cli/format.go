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

const (
	formatJSON = "json"
	formatYAML = "yaml"
	formatWide = "wide"
	formatName = "name"
	// formatPath is followed by a template.
	formatPath = "jsonpath="
)

// objectFormats are those in which a Kubernetes object can be printed.
var objectFormats = []string{formatJSON, formatYAML, formatName, formatPath}

// format is the value of --output. It is empty for a command's own form.
type format struct {
	chosen  string
	choices []string
}

func addFormat(command *cobra.Command, choices ...string) *format {
	f := &format{choices: choices}
	command.Flags().VarP(f, "output", "o", "Print as one of: "+strings.Join(choices, ", "))
	complete(command, "output", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return f.chosen }
func (f *format) Type() string   { return "format" }

func (f *format) Set(text string) (err error) {
	if !slices.ContainsFunc(f.choices, func(choice string) bool {
		return choice == text || choice == formatPath && strings.HasPrefix(text, choice)
	}) {
		return fmt.Errorf("choose one of %s", strings.Join(f.choices, ", "))
	}
	if f.chosen = text; strings.HasPrefix(text, formatPath) {
		_, err = f.printer()
	}
	return err
}

func (f *format) forPrograms() bool { return f.chosen != "" && f.chosen != formatWide }

func (f *format) printer() (printers.ResourcePrinter, error) {
	return genericclioptions.NewPrintFlags("").WithTypeSetter(manager.Scheme()).WithDefaultOutput(f.chosen).ToPrinter()
}

// printObjects prints as kubectl would.
func printObjects[T runtime.Object](out io.Writer, f *format, objects []T) error {
	printer, err := f.printer()
	for i := 0; i < len(objects) && err == nil; i++ {
		err = printer.PrintObj(objects[i], out)
	}
	if err != nil && strings.HasPrefix(f.chosen, formatPath) {
		problem, _, _ := strings.Cut(err.Error(), ". Printing more information") // which is the whole object
		return runtree.UserErrorf("--output: %s", problem)
	}
	return err
}

// encode prints in JSON or in YAML what is no Kubernetes object.
func encode[T any](out io.Writer, f *format, value T) error {
	if f.chosen == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// table prints rows in columns.
func table(out io.Writer, rows [][]string) error {
	columns := printers.GetNewTabWriter(out)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = console.Escape(cell, "")
		}
		_, _ = fmt.Fprintln(columns, strings.TrimRight(strings.Join(row, "\t"), "\t")) // Flush tells
	}
	return columns.Flush()
}
