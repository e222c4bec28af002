package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/runtree"
)

const artifactHelp = "An artifact is named STAGE.OUTPUT, or outputs.OUTPUT if it is the run's own. A NAME may also be a stage, for all of its artifacts."

func (a *app) artifactsCommand() *cobra.Command {
	// `artifacts RUN` is short for `artifacts list RUN`.
	command := a.listArtifactsCommand("artifacts")
	command.Short = "List or download a run's artifacts and large values"
	command.AddCommand(a.listArtifactsCommand("list"), a.downloadCommand())
	return command
}

func (a *app) listArtifactsCommand(verb string) *cobra.Command {
	command := &cobra.Command{
		Use:               verb + " RUN [NAME...]",
		Short:             "List a run's artifacts and large values",
		Long:              "List a run's artifacts and large values.\n" + artifactHelp,
		Example:           "  windlass artifacts @latest\n  windlass artifacts download @latest build.binary --dir out",
		Args:              needRun(math.MaxInt),
		ValidArgsFunction: a.offer(runThenStage),
	}
	output := addFormat(command, formatJSON, formatYAML, formatWide)
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		artifacts, err := c.artifacts(ctx, args)
		switch {
		case err != nil:
			return err
		case output.forPrograms():
			return encode(a.Out, output, artifacts)
		case len(artifacts) == 0:
			a.console.Printf("The run has no artifacts.")
			return nil
		}
		return table(a.Out, artifactRows(artifacts, output.chosen == formatWide))
	})
	return command
}

func artifactRows(artifacts []runtree.Artifact, wide bool) [][]string {
	rows := [][]string{{"NAME", "KIND", "SIZE", "WHERE"}}
	for _, artifact := range artifacts {
		where, _ := json.Marshal(artifact.Location) // it was read from JSON
		row := []string{artifact.Name, string(artifact.Kind), "-", string(where)}
		if blob := artifact.Blob; blob != nil {
			row[2], row[3] = runtree.SizeText(artifact.Size, blob), blob.Repository+":"+blob.Key
		}
		rows = append(rows, row)
	}
	for i := range rows {
		if !wide {
			rows[i] = rows[i][:3]
		}
	}
	return rows
}

// artifacts reads the arguments RUN [NAME...].
func (c *cluster) artifacts(ctx context.Context, args []string) ([]runtree.Artifact, error) {
	seen, err := c.look(ctx, args[:1])
	if err != nil {
		return nil, err
	}
	all, wanted := runtree.Artifacts(seen.Root()), args[1:]
	for _, name := range wanted {
		if slices.ContainsFunc(all, func(artifact runtree.Artifact) bool { return artifact.IsUnder(name) }) {
			continue
		}
		known := make([]string, len(all))
		for i, artifact := range all {
			known[i] = artifact.Name
		}
		return nil, runtree.UserErrorf("run %s has no artifact %q: %s", seen.Run.Name, name, suggest.Advice(name, known))
	}
	return slices.DeleteFunc(all, func(artifact runtree.Artifact) bool {
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, artifact.IsUnder)
	}), nil
}

func (a *app) downloadCommand() *cobra.Command {
	var folder string
	command := &cobra.Command{
		Use:               "download RUN [NAME...]",
		Short:             "Save a run's artifacts and large values, each under its name",
		Long:              "Save a run's artifacts and large values, each under its name, and print the paths. Nothing is overwritten.\n" + artifactHelp,
		Example:           "  windlass artifacts download @latest build.binary --dir out",
		Args:              needRun(math.MaxInt),
		ValidArgsFunction: a.offer(runThenStage),
	}
	command.Flags().StringVar(&folder, "dir", ".", "The `folder` to save in")
	command.RunE = a.onCluster(func(ctx context.Context, c *cluster, args []string) error {
		artifacts, err := c.artifacts(ctx, args)
		if err != nil {
			return err
		}
		if len(artifacts) == 0 {
			return runtree.UserErrorf("run %s has no artifacts", args[0])
		}
		for _, artifact := range artifacts {
			if target := filepath.Join(folder, artifact.Name); artifact.Blob != nil && exists(target) {
				return runtree.UserErrorf("%s exists: remove it, or choose another folder with --dir", target)
			}
		}
		for _, artifact := range artifacts {
			target := filepath.Join(folder, artifact.Name)
			if artifact.Blob == nil {
				a.console.Warn(artifact.Name + " is at a location of the workflow's own, which `artifacts list -o wide` shows: fetch it from there")
			} else if err := c.gateway.Download(ctx, c.namespace, artifact, target); gatewayclient.IsNotFound(err) {
				return runtree.ArtifactGoneError(artifact.Name)
			} else if err != nil {
				return fmt.Errorf("%s: %w", artifact.Name, err)
			} else {
				a.results.Printf("%s", target)
			}
		}
		return nil
	})
	return command
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
