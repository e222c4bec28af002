package call

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
)

// maxTasksSize is what the tasks of a batch may take. Their results take about as much again.
const maxTasksSize = 96 << 10

// StartAll implements workload.BatchExecutor.
func (w Executor) StartAll(ctx context.Context, launches []attempt.Launch) ([]attempt.Observation, error) {
	seen, first := make([]attempt.Observation, len(launches)), launches[0]
	common, obstacle, err := w.prepare(ctx, first)
	if obstacle != nil || err != nil {
		return slices.Repeat([]attempt.Observation{ptr.Deref(obstacle, attempt.Observation{})}, len(seen)), err
	}
	set, size := &v1alpha1.TaskSet{ObjectMeta: first.ObjectMeta()}, 0
	if first.Status.Batch != "" {
		set.ObjectMeta = attempt.ChildObjectMeta(first.Stage, first.Status.Batch)
	}
	for i, launch := range launches {
		if seen[i].NeedsNewBatch = size > maxTasksSize; seen[i].NeedsNewBatch {
			continue
		}
		task, err := common.task(launch)
		if err != nil {
			seen[i] = attempt.EndedInError(v1alpha1.ReasonExpression, err.Error())
			continue
		}
		encoded, _ := json.Marshal(task) // it was rendered from JSON
		set.Spec.Tasks, size = append(set.Spec.Tasks, *task.DeepCopy()), size+len(encoded)
	}
	if set.Spec.Tasks == nil {
		return seen, nil
	}
	// If an earlier try has made the TaskSet, it is the one that counts, whatever is in it.
	made, refusal, err := w.CreateChild(ctx, first, set, &v1alpha1.TaskSet{})
	for i, launch := range launches {
		switch stored, _ := made.(*v1alpha1.TaskSet); {
		case stored != nil && taskIndex(stored, launch) >= 0:
			if seen[i], err = w.judge(ctx, stored, launch); err != nil {
				return seen, err
			}
		case seen[i].Progress == attempt.Ended:
		case stored != nil:
			seen[i].NeedsNewBatch = true
		default:
			seen[i] = refusal
		}
	}
	return seen, err
}

// builder has what the tasks of a batch have in common.
type builder struct {
	offers []string
	// parcel and callback are a delegate's.
	parcel   *parcel
	callback v1alpha1.Callback
}

// prepare returns the observation of every launch, if none can be made.
func (w Executor) prepare(ctx context.Context, launch attempt.Launch) (b builder, obstacle *attempt.Observation, err error) {
	switch work := launch.Work; {
	case work.Delegate != nil:
		return w.prepareDelegate(ctx, launch)
	case work.Plugin == nil:
		return b, nil, nil
	case w.Plugins == nil:
		return b, new(attempt.EndedInError(v1alpha1.ReasonPluginUnavailable, "local mode ignores images, and it takes a real node to run a plugin")), nil
	}
	key := slices.Collect(maps.Keys(launch.Work.Plugin))[0]
	if b.offers, err = w.Plugins.Candidates(ctx, launch.Stage.Namespace, key); err == nil && b.offers == nil {
		obstacle = &attempt.Observation{Progress: attempt.Blocked, Wait: attempt.Wait{
			Reason: v1alpha1.ReasonPluginUnavailable, Stuck: true,
			Message: fmt.Sprintf("waiting for plugin %s: apply the ConfigMap %s, with the label %s", key, key+plugin.NameSuffix, plugin.ConfigMapLabels),
		}}
	}
	return b, obstacle, err
}

// task returns the task of a launch, with its request rendered.
func (b builder) task(launch attempt.Launch) (task *v1alpha1.Task, err error) {
	work := launch.Work
	task = &v1alpha1.Task{Name: taskName(launch), Outputs: work.Outputs}
	if timeout := cmp.Or(launch.Timeout, httpcall.DefaultTimeoutOf(kinds.Request(work))); timeout > 0 {
		task.Timeout = v1alpha1.Duration(timeout.String())
	}
	switch {
	case work.Delegate != nil:
		err = b.delegate(task, launch)
	case work.Plugin != nil:
		err = b.plugin(task, launch)
	default:
		if task.HTTP, err = httpcall.Render(kinds.Request(work), field.NewPath(string(work.WorkloadKind())), launch.Vars); err == nil {
			addTraceParent(task.HTTP, launch.TraceParent)
		}
	}
	if err != nil {
		return nil, err
	}
	if reads := httpcall.AgentReads(task.HTTP, task.Outputs); reads != nil {
		task.AttemptHistory = launch.History
		if task.Scope, err = launch.Vars.ShrinkScope(reads.NarrowScope(launch.Scope)); err != nil {
			return nil, err
		}
	}
	if task.Outputs != nil || task.Plugin != nil {
		task.Storage = &launch.Storage
	}
	return task, shelveBody(task, launch.Vars)
}

// addTraceParent leaves a header that the user has set as it is.
func addTraceParent(call *v1alpha1.HTTP, value string) {
	const name = "traceparent"
	if value != "" && !slices.ContainsFunc(call.Headers, func(set v1alpha1.Header) bool { return strings.EqualFold(set.Name, name) }) {
		call.Headers = append(call.Headers, v1alpha1.Header{Name: name, Value: value})
	}
}

func (b builder) plugin(task *v1alpha1.Task, launch attempt.Launch) error {
	fields := map[string]ref.Val{}
	for key, value := range launch.Work.Plugin {
		var err error
		if fields[key], err = launch.Vars.RenderValue(value); err != nil {
			return fmt.Errorf("plugin.%s: %w", key, err)
		}
	}
	rendered, err := expr.ToJSON(expr.NewMap(fields))
	stage, origin := launch.Stage, launch.Spec.Origin
	run := v1alpha1.RunVariables{Name: cmp.Or(origin.Root, stage.Name), Namespace: stage.Namespace, UID: string(cmp.Or(origin.RootUID, stage.UID))}
	task.Plugin = &v1alpha1.PluginCall{Offers: b.offers, Request: plugin.EncodeRequest(run, cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Name), rendered)}
	return err
}

// shelveBody moves a body that is too large for a TaskSet to the gateway.
func shelveBody(task *v1alpha1.Task, vars expr.Vars) (err error) {
	var body []byte
	switch call := task.HTTP; {
	case call == nil && len(task.Plugin.Request) > expr.MaxInlineSize:
		body, task.Plugin.Request = []byte(task.Plugin.Request), ""
	case call != nil && len(call.Body)+len(call.BodyBase64) > expr.MaxInlineSize:
		body, err = httpcall.Body(call)
		call.Body, call.BodyBase64 = "", ""
	default:
		return nil
	}
	blob, unsaved := vars.Save(body)
	if task.BodyRef = &blob; errors.Join(err, unsaved) != nil {
		return fmt.Errorf("the request's body: %w", errors.Join(err, unsaved))
	}
	return nil
}
