package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/cli/manifest"
)

const schemaHelp = `Print a JSON Schema of Workflow, WorkflowRun and Stage.

An editor can use it to complete field names, show their documentation and mark mistakes.`

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema for your editor",
		Long:    schemaHelp,
		Example: "  # Save the schema, to point an editor at it\n  windlass schema >windlass.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema, err := manifest.JSONSchema()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Out, "%s\n", schema)
			return err
		},
	}
}
