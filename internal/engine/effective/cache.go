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

// DefaultMaxAge is how long a success is reused if `cache` does not say.
const DefaultMaxAge = 7 * 24 * time.Hour

// Cache is a job's `cache`, rendered.
type Cache struct {
	// Hash is that of the `key`. Without one, it is that of the work as it is written, and lacks what the work
	// depends on: see package cachekey.
	Hash   string
	MaxAge time.Duration
	// HasKey is true if the hash is of a key, which other work may share.
	HasKey bool
}

// HasCache reports whether any layer has a `cache`.
func (s *Resolver) HasCache() bool { return slices.ContainsFunc(s.works, setsCache) }

func setsCache(work *v1alpha1.Work) bool { return work.Cache != nil }

// RenderCache renders the `cache` of an execution. The result is the same for all of its attempts.
func (s *Resolver) RenderCache(item *Item) (*Cache, error) {
	first := v1alpha1.AttemptHistory{Attempt: 1}
	job, halt := s.Resolve(item, first)
	if halt != nil {
		return nil, fmt.Errorf("cache: %s", halt.Message)
	}
	layer, sum := job.LayerThatSets(setsCache), expr.NewFingerprint()
	vars := layer.Vars.WithAttempts(first)
	maxAge, err := vars.RenderDuration(layer.Cache.MaxAge, DefaultMaxAge)
	if err != nil {
		return nil, fmt.Errorf("cache.maxAge: %w", err)
	}
	if layer.Cache.Key == "" {
		s.fingerprint(sum, job, first)
	} else if key, err := vars.Render(layer.Cache.Key); err != nil {
		return nil, fmt.Errorf("cache.key: %w", err)
	} else {
		sum.AddText(key)
	}
	if sum.Err != nil {
		return nil, fmt.Errorf("cache: %w", sum.Err)
	}
	return &Cache{Hash: sum.Sum(), MaxAge: maxAge, HasKey: layer.Cache.Key != ""}, nil
}

// CacheKeyFields returns some work without the fields that cannot affect the outputs of a success. All other fields
// count in the default cache key, including any that are added later.
func CacheKeyFields(work v1alpha1.Work) v1alpha1.Work {
	// These say whether the work runs, when, and how often.
	work.When, work.ForEach, work.Matrix = nil, nil, nil
	work.Parallelism, work.FailFast, work.MaxFailures = nil, nil, nil
	work.Retry, work.Timeout, work.Locks, work.Cache = nil, "", nil, nil
	// A hit sends its outputs to their locations too.
	work.Outputs = slices.Clone(work.Outputs)
	for i := range work.Outputs {
		work.Outputs[i].To = nil
	}
	if work.Pod == nil {
		return work
	}
	// A label that the pod reads is counted as one of its dependencies.
	block := *work.Pod
	block.Labels, block.Tolerations, block.PriorityClassName, block.ImagePullSecrets = nil, nil, "", nil
	work.Pod = &block
	if equality.Semantic.DeepEqual(block, v1alpha1.PodSettings{}) {
		work.Pod = nil
	}
	return work
}

// fingerprint adds the work as it is rendered, and what surrounds it.
func (s *Resolver) fingerprint(sum *expr.Fingerprint, job Resolved, history v1alpha1.AttemptHistory) {
	layer := job.WorkloadLayer()
	vars, work := layer.Vars.WithAttempts(history), CacheKeyFields(*layer.Work)
	work.Pod = nil // it is among the blocks below
	sum.AddValue(encoded(work), vars)
	if request := kinds.Request(&work); request != nil {
		sum.AddReads(httpcall.AgentReads(request, nil), vars)
	}
	for _, block := range job.PodLayers(history) {
		if counted := CacheKeyFields(v1alpha1.Work{Pod: block.PodSettings}); counted.Pod != nil {
			sum.AddText(strconv.FormatBool(block.IsDefaults))
			sum.AddValue(encoded(counted), block.Vars)
		}
	}

	origin := s.Spec.Origin
	around := v1alpha1.StageSpec{ServiceAccountName: cmp.Or(s.Spec.ServiceAccountName, "default")}
	around.Origin.Execution = origin.Execution
	if work.Uses != nil {
		// Libraries may have templates of one name, and a graph's pods get the defaults around it.
		around.Origin.Graph = origin.Graph
		around.Origin.Definitions, around.Origin.Defaults = origin.Definitions, origin.Defaults
	}
	text, _ := json.Marshal(around) // it was decoded from JSON
	sum.AddText(string(text))
}

func encoded(work v1alpha1.Work) (value v1alpha1.Value) {
	raw, _ := json.Marshal(work) // it was decoded from JSON
	_ = value.UnmarshalJSON(raw)
	return value
}
