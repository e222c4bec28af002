package stage

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	// eventNotCached is the reason of the event on a Stage that runs without its cache.
	eventNotCached = "NotCached"
	// maxNotCached bounds the reason for that, which each item of a loop may have.
	maxNotCached = 400
)

var reused = v1alpha1.State{
	Phase: v1alpha1.PhaseSucceeded, Reason: v1alpha1.ReasonCached, Message: "it has the outputs of an earlier success",
}

// recall returns what takes the place of an execution's first launch, or nil if that is to be made.
//
// What a launch depends on is written to the Stage's status before the launch is made: the fingerprint and the
// digests of a miss, or the outputs of a hit that has some to send. That write brings the next pass.
func (p *reconcileState) recall(u *execution, launch attempt.Launch) (*attempt.Observation, error) {
	lookup, later := u.record.Cache, &attempt.Observation{}
	if !p.source.HasCache() || launch.Status.Number > 0 || lookup != nil && (lookup.NotCached != "" || lookup.Hit != nil) {
		return nil, nil
	}
	key, err := p.cacheKey(u, launch)
	switch {
	case err != nil:
		return nil, fmt.Errorf("working out the cache key: %w", err)
	case u.shelf.Waiting() != nil:
		return later, nil
	case key.obstacle != nil:
		return key.obstacle, nil
	case key.notCached != "":
		p.goWithoutCache(u, key.notCached)
		return nil, nil
	case lookup == nil:
		u.record.Cache = &v1alpha1.CacheLookup{Fingerprint: key.fingerprint, Images: key.images}
	}

	outputValues, err := p.findEntry(u, launch, key)
	switch {
	case errors.Is(err, values.ErrPending):
		return later, nil
	case outputValues != nil && hasToSend(launch.Work.Outputs, outputValues):
		if hit, fits := fitHit(u, launch, outputValues); fits {
			u.record.Cache.Hit = hit
		}
		if u.record.Cache.Hit != nil || u.shelf.Waiting() != nil {
			return later, nil
		}
	case outputValues != nil:
		outcome := v1alpha1.Outcome{State: reused}
		return &attempt.Observation{Progress: attempt.Ended, Outcome: outcome, Outputs: outputValues}, nil
	}
	p.warnUnavailable(err)
	if lookup == nil {
		return later, nil
	}
	return nil, nil
}

// goWithoutCache records why an execution is not cached. Of a loop's items, only the first has an event for it.
func (p *reconcileState) goWithoutCache(u *execution, why string) {
	if u.record.Cache == nil {
		u.record.Cache = &v1alpha1.CacheLookup{}
	}
	u.record.Cache.NotCached = names.TruncateMiddle(why, maxNotCached)
	if u.index() == 0 {
		p.recorder.Eventf(p.stage, nil, corev1.EventTypeWarning, eventNotCached, "Cache", "%s", notCachedMessage(u))
	}
}

func notCachedMessage(u *execution) string { return "not cached, since " + u.record.Cache.NotCached }

// findEntry returns the outputs of an entry that can stand in for a launch, or nil.
func (p *reconcileState) findEntry(u *execution, launch attempt.Launch, key cacheKey) (v1alpha1.Values, error) {
	if launch.Spec.Origin.RefreshCache {
		return nil, nil
	}
	entry, err := u.shelf.GetCacheEntry(launch.ObjectMeta().Name+" "+key.Hash, key.Hash, key.MaxAge)
	if entry == nil {
		return nil, err
	}
	values := v1alpha1.Values{}
	for name, raw := range entry.Outputs {
		values[name] = v1alpha1.Value{Raw: raw}
	}
	// Stages that share a key of their own choosing may declare other outputs.
	if slices.ContainsFunc(launch.Work.Outputs, func(output v1alpha1.Output) bool { return !satisfies(values, output) }) {
		return nil, nil
	}
	lacks := func(name string) bool { return values[name].Raw == nil }
	if key.HasKey && launch.Work.Uses != nil && slices.ContainsFunc(launch.Spec.Origin.Read, lacks) {
		return nil, nil
	}
	return values, nil
}

func satisfies(values v1alpha1.Values, output v1alpha1.Output) bool {
	stored, found := values[output.Name]
	if !found {
		return output.Optional || output.Default != nil
	}
	if output.Retain || output.To != nil {
		artifact := stored.Artifact()
		if artifact == nil || artifact.Blob == nil {
			return output.Default != nil
		}
		if output.Retain && keys.Parse(artifact.Blob.Key).Class != keys.Retained {
			return false
		}
	}
	value, err := expr.FromValue(stored)
	if err == nil {
		_, err = expr.Convert(value, output.Type)
	}
	return err == nil
}

func hasToSend(declared []v1alpha1.Output, values v1alpha1.Values) bool {
	return slices.ContainsFunc(declared, func(output v1alpha1.Output) bool {
		return output.To != nil && values[output.Name].Artifact() != nil
	})
}

// fitHit returns the outputs of a hit as a record can hold them. A Stage has the records of up to 200 items, so
// an item's larger outputs are stored in the gateway.
func fitHit(u *execution, launch attempt.Launch, values v1alpha1.Values) (hit v1alpha1.Values, fits bool) {
	const itemRoom = 256
	if u.item == nil {
		return values, true
	}
	hit = maps.Clone(values)
	for name, stored := range values {
		if len(stored.Raw) <= itemRoom {
			continue
		}
		value, err := expr.FromValue(stored)
		if err == nil {
			hit[name], err = launch.Vars.EncodeOrSave(value, itemRoom)
		}
		if err != nil {
			return nil, false
		}
	}
	return hit, true
}

// settleCache completes the record of a cached execution that has just ended, and stores a success before that
// is recorded, so that a stage which follows finds it.
func (p *reconcileState) settleCache(u *execution) {
	lookup := u.record.Cache
	if lookup == nil || !u.record.Phase.Ended() {
		return
	}
	switch {
	case u.record.Phase != v1alpha1.PhaseSucceeded || u.record.Reason == v1alpha1.ReasonCached:
	case lookup.Hit != nil:
		u.record.State = reused
	case lookup.NotCached == "":
		p.remember(u)
	}
	if lookup.NotCached != "" && u.record.Message == "" {
		u.record.Message = notCachedMessage(u)
	}
	lookup.Fingerprint, lookup.Hit = "", nil
	if u.item != nil || lookup.NotCached == "" && lookup.Images == nil {
		u.record.Cache = nil
	}
}

// remember stores a success, unless what it depends on has changed since the lookup. The work may then have
// seen either version, so neither key would be true of it.
func (p *reconcileState) remember(u *execution) {
	launch := p.launch(u)
	if launch.Work.Uses != nil && launch.PreviousRun != "" {
		p.goWithoutCache(u, "it kept stages from an earlier round, which may have had other inputs")
		return
	}
	key, err := p.cacheKey(u, launch)
	if err != nil || u.shelf.Waiting() != nil {
		p.warnUnavailable(err)
		return
	}
	if key.fingerprint != u.record.Cache.Fingerprint {
		p.goWithoutCache(u, "what it depends on changed while it ran")
		return
	}
	entry := protocol.CacheEntry{MaxAge: key.MaxAge, Outputs: map[string]json.RawMessage{}}
	for name, value := range u.record.Outputs {
		blobs, failure := launch.Vars.ListBlobs(value)
		entry.Outputs[name], err = value.Raw, errors.Join(err, failure)
		for _, blob := range blobs {
			entry.Blobs = append(entry.Blobs, protocol.Blob(blob))
		}
	}
	if u.shelf.Waiting() == nil && err == nil {
		err = u.shelf.PutCacheEntry(launch.ObjectMeta().Name, key.Hash, entry)
	}
	p.warnUnavailable(err)
}

func (p *reconcileState) warnUnavailable(err error) {
	if err != nil && !errors.Is(err, values.ErrPending) {
		p.recorder.Eventf(p.stage, nil, corev1.EventTypeWarning, "CacheUnavailable", "Cache",
			"going on without the cache: %.500v", err)
	}
}

// useCacheLookup tells a launch what the lookups of its execution, and of the graphs around it, have found.
func useCacheLookup(launch *attempt.Launch, lookup *v1alpha1.CacheLookup) {
	launch.ImageDigests = launch.Spec.Origin.Images
	if lookup == nil {
		return
	}
	launch.CachedOutputs = lookup.Hit
	if lookup.Images != nil {
		launch.ImageDigests = maps.Clone(lookup.Images)
		maps.Copy(launch.ImageDigests, launch.Spec.Origin.Images)
	}
}
