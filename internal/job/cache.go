package job

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/httpcall"
	"windlass.dev/windlass/internal/locate"
)

// DefaultMaxAge is how long a success is reused if `cache` does not say.
const DefaultMaxAge = 7 * 24 * time.Hour

// Cache is a job's `cache`, rendered.
type Cache struct {
	Hash   string
	MaxAge time.Duration
	// Keyed is true if the hash is of a key, which other work may share.
	Keyed bool
}

// Cached reports whether any layer has a `cache`.
func (s *Source) Cached() bool { return slices.ContainsFunc(s.works, setsCache) }

func setsCache(work *v1alpha1.Work) bool { return work.Cache != nil }

// Cache returns what an execution's success is kept under, which is the same for all its attempts.
// It is nil if that cannot be known, because an input is a location whose content may change.
func (s *Source) Cache(item *Item) (*Cache, error) {
	first := v1alpha1.History{Attempt: 1}
	job, halt := s.Resolve(item, first)
	if halt != nil {
		return nil, fmt.Errorf("cache: %s", halt.Message)
	}
	layer, sum := job.Policy(setsCache), expr.NewFingerprint()
	vars := layer.Vars.WithHistory(first)
	maxAge, err := vars.Duration(layer.Cache.MaxAge, DefaultMaxAge)
	if err != nil {
		return nil, fmt.Errorf("cache.maxAge: %w", err)
	}
	if layer.Cache.Key == "" {
		s.fingerprint(sum, job, first)
	} else if key, err := vars.Render(layer.Cache.Key); err != nil {
		return nil, fmt.Errorf("cache.key: %w", err)
	} else {
		sum.Text(key)
	}
	if sum.Err != nil {
		return nil, fmt.Errorf("cache: %w", sum.Err)
	}
	if slices.ContainsFunc(sum.Locations, locate.MayChange) {
		return nil, nil
	}
	return &Cache{Hash: sum.Sum(), MaxAge: maxAge, Keyed: layer.Cache.Key != ""}, nil
}

// fingerprint adds all that says what the work does, and nothing of when or on which node it runs.
func (s *Source) fingerprint(sum *expr.Fingerprint, job Job, history v1alpha1.History) {
	work := job.Workload()
	vars := work.Vars.WithHistory(history)
	does := v1alpha1.Work{
		Container: work.Container, Steps: work.Steps, HTTP: work.HTTP, Resource: work.Resource, Sleep: work.Sleep, Fail: work.Fail,
		Plugin: work.Plugin, Delegate: work.Delegate,
		Uses: work.Uses, With: work.With, Inputs: work.Inputs, Outputs: work.Outputs,
	}
	sum.Add(encoded(does), vars)
	if work.HTTP != nil {
		sum.AddReads(httpcall.Reads(work.HTTP, nil), vars)
	}
	if work.Resource != nil {
		sum.AddReads(slices.Concat(expr.ConditionReads(work.Resource.SuccessCondition), expr.ConditionReads(work.Resource.FailureCondition)), vars)
	}
	if work.Uses != nil {
		// Libraries may have templates of one name, and a graph's pods get the defaults around it.
		origin := s.Spec.Origin
		around, _ := json.Marshal(v1alpha1.Origin{Graph: origin.Graph, Lineage: v1alpha1.Lineage{Definitions: origin.Definitions, Defaults: origin.Defaults}}) // it was decoded from JSON
		sum.Text(string(around))
	}
	if place := s.Spec.Origin.Execution; place != nil { // the same names mean other Secrets, volumes and objects there
		where, _ := json.Marshal(place) // strings always encode
		sum.Text(string(where))
	}
	for i := range work.Inputs {
		if location, err := locate.Render(&work.Inputs[i].Location, vars); err == nil && location.IsSet() {
			sum.Locations = append(sum.Locations, location)
		}
	}
	for _, layer := range job.Pods(history) {
		if layer.Patch != nil || len(layer.InitContainers)+len(layer.Sidecars) > 0 {
			sum.Add(encoded(v1alpha1.Work{Pod: &v1alpha1.Pod{InitContainers: layer.InitContainers, Sidecars: layer.Sidecars, Patch: layer.Patch}}), layer.Vars)
		}
	}
}

func encoded(work v1alpha1.Work) v1alpha1.Value {
	raw, _ := json.Marshal(work) // it was decoded from JSON
	return v1alpha1.Value{Raw: raw}
}
