package dag

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// Vars returns the variables for the run's own settings, such as `timeout` and `locks`: `params` and `run`.
func (in *Input) Vars() (expr.Vars, error) {
	return in.varsOf(&v1alpha1.ExpressionScope{Params: in.Params, Run: in.Run})
}

func (in *Input) varsOf(scope *v1alpha1.ExpressionScope) (expr.Vars, error) {
	return expr.NewVarsWithStore(scope, in.ValueStore)
}

func (in *Input) libraryInput() compile.LibraryInput {
	input := compile.LibraryInput{Lookups: in.Lookups, Run: in.Run}
	if in.ValueStore != nil {
		input.Limiter = in.ValueStore.Limiter()
	}
	return input
}

// ApplyPlanSettings adds the plan's own settings to those that the run passes down to its Stages: its `defaults`,
// `archiveLogs: false`, and its `parallelism` limit, which is named after the run's UID.
func (in *Input) ApplyPlanSettings(uid types.UID) error {
	defaults, err := in.Plan.RunDefaults(in.Inherited.Defaults, in.Workflow, in.Params, in.libraryInput())
	if err != nil {
		return err
	}
	in.Inherited.Defaults = defaults
	if archive := in.Plan.ArchiveLogs; archive != nil && !*archive {
		in.Inherited.ArchiveLogs = false
	}
	if in.Plan.Parallelism == nil {
		return nil
	}
	vars, err := in.Vars()
	if err != nil {
		return err
	}
	limit, err := vars.RenderCount(in.Plan.Parallelism, 1, 0)
	if err != nil {
		return fmt.Errorf("parallelism: %w", err)
	}
	permit := v1alpha1.Permit{Name: string(uid), Slot: true, Limit: limit}
	in.Inherited.Slots = slices.Concat(in.Inherited.Slots, []v1alpha1.Permit{permit})
	return nil
}

// TTL renders the plan's `ttl`, which says how long the run is kept after it has ended. It is nil if there is none.
func (in *Input) TTL(vars expr.Vars) (*v1alpha1.TTL, error) {
	ttl := in.Plan.TTL.DeepCopy()
	if ttl == nil {
		return nil, nil
	}
	for _, field := range []*v1alpha1.Duration{&ttl.Succeeded, &ttl.Failed} {
		if *field == "" {
			continue
		}
		duration, err := vars.RenderDuration(*field, 0)
		if err != nil {
			return nil, fmt.Errorf("ttl: %w", err)
		}
		*field = v1alpha1.Duration(duration.String())
	}
	return ttl, nil
}
