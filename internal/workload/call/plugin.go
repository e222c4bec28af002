package call

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
)

// newPluginBuilder is newTaskBuilder for a `plugin`. The launch is blocked until the namespace has a plugin that may
// take its task.
func (e Executor) newPluginBuilder(
	ctx context.Context, launch attempt.Launch,
) (taskBuilder, *attempt.Observation, error) {
	if e.Plugins == nil {
		const message = "local mode ignores images, and it takes a real node to run a plugin"
		return taskBuilder{}, new(attempt.EndedInError(v1alpha1.ReasonPluginUnavailable, message)), nil
	}
	name := slices.Collect(maps.Keys(launch.Work.Plugin))[0] // The compiler has checked that there is exactly one.
	candidates, err := e.Plugins.Candidates(ctx, launch.Stage.Namespace, name)
	if err != nil {
		return taskBuilder{}, nil, fmt.Errorf("finding plugin %s: %w", name, err)
	}
	if candidates == nil {
		wait := attempt.Wait{
			Reason: v1alpha1.ReasonPluginUnavailable,
			Message: fmt.Sprintf("waiting for plugin %s: apply the ConfigMap %s, with the label %s",
				name, name+plugin.NameSuffix, plugin.ConfigMapLabels),
			Stuck: true,
		}
		return taskBuilder{}, &attempt.Observation{Progress: attempt.Blocked, Wait: wait}, nil
	}
	return taskBuilder{pluginCandidates: candidates}, nil, nil
}

// addPluginRequest renders the `plugin` block, and puts the request for the plugin in the task.
func (b taskBuilder) addPluginRequest(task *v1alpha1.Task, launch attempt.Launch) error {
	fields := map[string]ref.Val{}
	for name, value := range launch.Work.Plugin {
		rendered, err := launch.Vars.RenderValue(value)
		if err != nil {
			return fmt.Errorf("plugin.%s: %w", name, err)
		}
		fields[name] = rendered
	}
	block, err := expr.ToJSON(expr.NewMap(fields))
	if err != nil {
		return err
	}
	// The protocol needs a run, so a Stage that is not part of one gives its own name and UID.
	stage, origin := launch.Stage, &launch.Spec.Origin
	run := v1alpha1.RunVariables{
		Name:      cmp.Or(origin.Root, stage.Name),
		Namespace: stage.Namespace,
		UID:       string(cmp.Or(origin.RootUID, stage.UID)),
	}
	stageName := cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Name)
	task.Plugin = &v1alpha1.PluginCall{Offers: b.pluginCandidates, Request: plugin.EncodeRequest(run, stageName, block)}
	return nil
}
