package stage

import (
	"encoding/json"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/gateway/wire"
	"windlass.dev/windlass/internal/shelf"
	"windlass.dev/windlass/internal/workload"
)

var reused = v1alpha1.State{Phase: v1alpha1.PhaseSucceeded, Reason: v1alpha1.ReasonCached, Message: "it has the outputs of an earlier success"}

// recall returns what takes the place of an execution's first launch, or nil if that is to be made.
func (p *pass) recall(u *unit, launch workload.Launch) *workload.Observation {
	if !p.source.Cached() || launch.Record.Number > 0 {
		return nil
	}
	cache, err := p.source.On(u.shelf).Cache(u.item)
	switch {
	case u.shelf.Waiting() != nil:
		return &workload.Observation{}
	case err != nil:
		return new(workload.Errored(v1alpha1.ReasonExpression, err.Error()))
	case cache == nil:
		return nil
	}
	entry, err := u.shelf.Recall(launch.Meta().Name, cache.Hash, cache.MaxAge)
	if errors.Is(err, shelf.ErrPending) {
		return &workload.Observation{}
	}
	if p.warnUncached(err); entry == nil {
		return nil
	}
	values := v1alpha1.Values{}
	for name, raw := range entry.Outputs {
		values[name] = v1alpha1.Value{Raw: raw}
	}
	// Stages that share a key of their own choosing may declare other outputs.
	if slices.ContainsFunc(launch.Work.Outputs, func(output v1alpha1.Output) bool { return !satisfies(values, output) }) {
		return nil
	}
	if cache.Keyed && launch.Work.Uses != nil && slices.ContainsFunc(launch.Spec.Origin.Read, func(name string) bool { return values[name].Raw == nil }) {
		return nil
	}
	return &workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: reused}, Outputs: values}
}

func satisfies(values v1alpha1.Values, output v1alpha1.Output) bool {
	stored, found := values[output.Name]
	if !found {
		return output.Optional || output.Default != nil
	}
	value, err := expr.FromValue(stored)
	if err == nil {
		_, err = expr.Convert(value, output.Type)
	}
	return err == nil
}

// remember stores a success before it is recorded, so that a stage which follows finds it.
func (p *pass) remember(u *unit) {
	if !p.source.Cached() || u.record.Phase != v1alpha1.PhaseSucceeded || u.record.Reason == v1alpha1.ReasonCached {
		return
	}
	cache, err := p.source.On(u.shelf).Cache(u.item)
	if cache == nil {
		return
	}
	launch := p.launch(u)
	entry := wire.Entry{MaxAge: cache.MaxAge, Outputs: map[string]json.RawMessage{}}
	for name, value := range u.record.Outputs {
		blobs, failure := launch.Vars.Blobs(value)
		entry.Outputs[name], err = value.Raw, errors.Join(err, failure)
		for _, blob := range blobs {
			entry.Blobs = append(entry.Blobs, wire.Blob(blob))
		}
	}
	if u.shelf.Waiting() == nil && err == nil {
		err = u.shelf.Remember(launch.Meta().Name, cache.Hash, entry)
	}
	p.warnUncached(err)
}

func (p *pass) warnUncached(err error) {
	if err != nil && !errors.Is(err, shelf.ErrPending) {
		p.recorder.Eventf(p.stage, nil, corev1.EventTypeWarning, "CacheUnavailable", "Cache", "going on without the cache: %.500v", err)
	}
}
