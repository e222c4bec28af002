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

const verboseUsage = "Also print the logs of local mode's manager and node, with each decision about the run"

// decisionLogLevel is the verbosity at which the reconcilers log their decisions.
const decisionLogLevel = 2

// withLocalMode starts a cluster on this machine, writes its kubeconfig to a file, and calls use. Afterwards it stops
// the cluster and removes the file.
func (a *app) withLocalMode(
	ctx context.Context, verbose bool, use func(localCluster *local.Cluster, kubeconfigPath string) error,
) error {
	options := local.Options{Log: logr.Discard(), Notices: a.stderr}
	if verbose {
		printEntry := func(name, fields string) { a.stderr.Printf("%s %s", name, fields) }
		options.Log = funcr.New(printEntry, funcr.Options{Verbosity: decisionLogLevel})
	}
	a.stderr.Printf("Starting local mode: images are ignored, and commands run on this host, as you.")
	localCluster, err := local.Start(ctx, options)
	if err != nil && ctx.Err() != nil {
		return exitError{code: exitInterrupted}
	}
	if err != nil {
		return exitError{exitUnavailable, fmt.Errorf("starting local mode: %w", err)}
	}
	defer func() {
		if err := localCluster.Stop(); err != nil {
			a.stderr.Warn("stopping local mode: " + err.Error())
		}
	}()
	kubeconfigPath, err := writeTempKubeconfig(localCluster.KubeConfig)
	if err != nil {
		return exitError{exitUnavailable, fmt.Errorf("writing the kubeconfig: %w", err)}
	}
	defer os.Remove(kubeconfigPath)
	return use(localCluster, kubeconfigPath)
}

// writeTempKubeconfig creates a file that only its owner can read. Whoever has it can run commands on this host.
func writeTempKubeconfig(content []byte) (path string, err error) {
	file, err := os.CreateTemp("", "windlass-*.kubeconfig")
	if err != nil {
		return "", err
	}
	_, writeErr := file.Write(content)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
