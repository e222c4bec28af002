// Package cloud is the runner with the means to reach locations.
package cloud

import (
	"context"
	"encoding/json"
	"errors"

	_ "golang.org/x/crypto/x509roots/fallback" // for an image that has no certificates of its own

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/storage/external"
)

// Main runs the program and returns its exit code.
func Main(args []string) int { return runner.Main(args, outside{}) }

type outside struct{}

func (outside) Fetch(ctx context.Context, spec json.RawMessage, secretDir, target string) error {
	var from v1alpha1.Location
	if err := json.Unmarshal(spec, &from); err != nil {
		return err
	}
	return external.Fetch(ctx, &from, secretDir, target)
}

func (outside) IsNotFound(err error) bool { return errors.Is(err, external.ErrNotFound) }

func (outside) Send(ctx context.Context, spec json.RawMessage, secretDir, path, scratchDir string) error {
	var to v1alpha1.Location
	if err := json.Unmarshal(spec, &to); err != nil {
		return err
	}
	return external.Send(ctx, &to, secretDir, path, scratchDir)
}
