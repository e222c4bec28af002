package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/internal/view/runtree"
)

// addRound adds the flag --round to a command that looks at a run.
func (a *app) addRound(command *cobra.Command) {
	const usage = "The round of this `number`: 0 is the run before its first rerun. By default, the latest"
	command.Flags().Func("round", usage, func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("write a whole number, 0 or more")
		}
		a.round = new(int32(number))
		return nil
	})
}

// snapshot returns the round of a run that --round names, or else its latest.
func (c *cluster) snapshot(ctx context.Context, name string) (*runtree.Snapshot, error) {
	if c.hints.Round == nil {
		return runtree.FindSnapshot(ctx, c.client, c.gateway, c.namespace, name)
	}
	return runtree.FindRoundSnapshot(ctx, c.client, c.gateway, c.namespace, name, *c.hints.Round)
}
