package effective

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
)

// DefaultMaxAge is how long a success is reused if `cache` has no `maxAge`.
const DefaultMaxAge = 7 * 24 * time.Hour

// Cache is a rendered `cache` block.
type Cache struct {
	// Hash is the hash of the `key`. Without a key, it is the hash of the work's spec and the values that it reads.
	// It does not cover ConfigMaps, Secrets or images, which package cachekey lists.
	Hash   string
	MaxAge time.Duration
	// HasKey is true if Hash comes from a `key`. Different work may then share the cache entry.
	HasKey bool
}

// HasCache reports whether any layer has a `cache`.
func (r *Resolver) HasCache() bool { return slices.ContainsFunc(r.works, setsCache) }

func setsCache(work *v1alpha1.Work) bool { return work.Cache != nil }

// RenderCache renders the `cache` of a stage, or of one of its items. It always renders as for the first attempt, so
// the result is the same for every attempt.
func (r *Resolver) RenderCache(item *Item) (*Cache, error) {
	firstAttempt := v1alpha1.AttemptHistory{Attempt: 1}
	resolved, endState := r.Resolve(item, firstAttempt)
	if endState != nil {
		return nil, fmt.Errorf("cache: %s", endState.Message)
	}
	layer := resolved.LayerThatSets(setsCache)
	vars := layer.Vars.WithAttempts(firstAttempt)
	maxAge, err := vars.RenderDuration(layer.Cache.MaxAge, DefaultMaxAge)
	if err != nil {
		return nil, fmt.Errorf("cache.maxAge: %w", err)
	}

	fingerprint := expr.NewFingerprint()
	hasKey := layer.Cache.Key != ""
	if hasKey {
		key, err := vars.Render(layer.Cache.Key)
		if err != nil {
			return nil, fmt.Errorf("cache.key: %w", err)
		}
		fingerprint.AddText(key)
	} else {
		addWork(fingerprint, resolved, firstAttempt)
		r.addRunSettings(fingerprint)
	}
	if fingerprint.Err != nil {
		return nil, fmt.Errorf("cache: %w", fingerprint.Err)
	}
	return &Cache{Hash: fingerprint.Sum(), MaxAge: maxAge, HasKey: hasKey}, nil
}

// CacheKeyFields returns the work without the fields that cannot affect the outputs of a success.
// Every other field is part of the default cache key, including any that is added to Work later.
func CacheKeyFields(work v1alpha1.Work) v1alpha1.Work {
	// These fields only say whether the work runs, when, and how often.
	work.When, work.ForEach, work.Matrix = nil, nil, nil
	work.Parallelism, work.FailFast, work.MaxFailures = nil, nil, nil
	work.Retry, work.Timeout, work.Locks, work.Cache = nil, "", nil, nil
	work.Checkpoint = nil

	// `to` is left out because a cache hit sends its outputs to their locations too.
	work.Outputs = slices.Clone(work.Outputs)
	for i := range work.Outputs {
		work.Outputs[i].To = nil
	}
	if work.Pod == nil {
		return work
	}
	settings := *work.Pod
	settings.Labels = nil // If the pod reads a label through the downward API, package cachekey adds it.
	settings.Tolerations = nil
	settings.PriorityClassName = ""
	settings.ImagePullSecrets = nil
	settings.Reuse = nil
	work.Pod = &settings
	if equality.Semantic.DeepEqual(settings, v1alpha1.PodSettings{}) {
		work.Pod = nil
	}
	return work
}

// addWork adds the workload and the `pod` blocks to a fingerprint, with their expressions rendered.
func addWork(fingerprint *expr.Fingerprint, resolved Resolved, history v1alpha1.AttemptHistory) {
	layer := resolved.WorkloadLayer()
	vars := layer.Vars.WithAttempts(history)
	work := CacheKeyFields(*layer.Work)
	work.Pod = nil // It is one of the pod layers below.
	if setDefaults := kinds.Of(&work).SetDefaults; setDefaults != nil {
		work = *work.DeepCopy()
		setDefaults(&work)
	}
	fingerprint.AddValue(encodeWork(work), vars)
	// The conditions of a request have no ${{ }}, so AddValue does not see what they read.
	if request := kinds.Request(&work); request != nil {
		fingerprint.AddReads(httpcall.AgentReads(request, nil), vars)
	}
	for _, podLayer := range resolved.PodLayers(history) {
		if podFields := CacheKeyFields(v1alpha1.Work{Pod: podLayer.PodSettings}); podFields.Pod != nil {
			fingerprint.AddText(strconv.FormatBool(podLayer.IsDefaults))
			fingerprint.AddValue(encodeWork(podFields), podLayer.Vars)
		}
	}
}

// addRunSettings adds to a fingerprint what the work gets from its run: as whom and where it runs and, for a graph,
// its definitions.
func (r *Resolver) addRunSettings(fingerprint *expr.Fingerprint) {
	origin := &r.Spec.Origin
	settings := v1alpha1.StageSpec{ServiceAccountName: cmp.Or(r.Spec.ServiceAccountName, "default")}
	settings.Origin.Execution = origin.Execution
	if r.Innermost().Uses != nil {
		// The template's name is not enough, since two Workflows may each have a template of that name.
		// The defaults count because the graph's pods inherit them.
		settings.Origin.Graph = origin.Graph
		settings.Origin.Definitions = origin.Definitions
		settings.Origin.Defaults = cacheKeyDefaults(origin.Defaults)
	}
	encoded, _ := json.Marshal(settings) // It was decoded from JSON, so it encodes.
	fingerprint.AddText(string(encoded))
}

func encodeWork(work v1alpha1.Work) v1alpha1.Value {
	var value v1alpha1.Value
	encoded, _ := json.Marshal(work) // It was decoded from JSON, so it encodes.
	_ = value.UnmarshalJSON(encoded)
	return value
}
