package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"

	"windlass.dev/windlass/internal/local"
)

const verboseUsage = "Also print the logs of local mode's manager and node"

// withLocal calls use with a cluster on this machine and the path of its kubeconfig, and then removes both.
func (a *app) withLocal(ctx context.Context, verbose bool, use func(started *local.Cluster, kubeconfig string) error) error {
	options := local.Options{Log: logr.Discard(), Notices: a.console}
	if verbose {
		options.Log = funcr.New(func(name, fields string) { a.console.Printf("%s %s", name, fields) }, funcr.Options{})
	}
	a.console.Printf("Starting local mode: images are ignored, and commands run on this host, as you.")
	started, err := local.Start(ctx, options)
	if err != nil && ctx.Err() != nil {
		return exit{code: exitInterrupted}
	}
	if err != nil {
		return exit{exitUnavailable, fmt.Errorf("starting local mode: %w", err)}
	}
	defer func() {
		if err := started.Stop(); err != nil {
			a.console.Warn("stopping local mode: " + err.Error())
		}
	}()
	// Only its owner can read the file, since whoever holds it can run commands on this host.
	file, err := os.CreateTemp("", "windlass-*.kubeconfig")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(started.KubeConfig)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return exit{exitUnavailable, fmt.Errorf("writing the kubeconfig: %w", err)}
	}
	return use(started, file.Name())
}
