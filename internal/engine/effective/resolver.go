// Package effective decides what a Stage's spec means for one attempt at one item: which workload runs, with
// which values, under whose policy. A stage, the templates that it uses and the run's defaults are
// layers, each with the scope that it was written in.
package effective

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
)

// Layer is some of a stage's fields, with their scope less the history of attempts.
type Layer struct {
	*v1alpha1.Work
	Vars expr.Vars
}

// Resolved is the work of one execution.
type Resolved struct {
	// Layers holds the stage, and then each template. The last has the workload.
	Layers []Layer
	// Defaults is empty unless the workload is a pod or a call.
	Defaults []Layer
	// Scope is that of the last layer.
	Scope v1alpha1.ExpressionScope
}

// WorkloadLayer returns the layer that has the workload and the outputs.
func (j Resolved) WorkloadLayer() Layer { return j.Layers[len(j.Layers)-1] }

// LayerThatSets returns the layer whose setting of a field counts: the caller wins over its template, and
// that over the defaults. If none sets the field, the layer is empty.
func (j Resolved) LayerThatSets(sets func(*v1alpha1.Work) bool) Layer {
	for _, layers := range [][]Layer{j.Layers, j.Defaults} {
		if i := slices.IndexFunc(layers, func(layer Layer) bool { return sets(layer.Work) }); i >= 0 {
			return layers[i]
		}
	}
	return Layer{Work: &v1alpha1.Work{}, Vars: expr.Vars{}}
}

// PodLayers returns the `pod` blocks, weakest first.
func (j Resolved) PodLayers(history v1alpha1.AttemptHistory) (pods []PodLayer) {
	for i, layer := range slices.Backward(slices.Concat(j.Layers, j.Defaults)) {
		if layer.Pod != nil {
			pods = append(pods, PodLayer{PodSettings: layer.Pod, Vars: layer.Vars.WithAttempts(history), IsDefaults: i >= len(j.Layers)})
		}
	}
	return pods
}

// Item is one item of a loop.
type Item struct {
	Index int32
	Value ref.Val
}

// Resolver is a Stage's spec, with its scopes read.
type Resolver struct {
	Spec     *v1alpha1.StageSpec
	works    []*v1alpha1.Work
	vars     expr.Vars
	defaults []Layer
}

// WorkLayers returns the layers of a spec as they are written: the stage, and then each template that it calls.
func WorkLayers(spec *v1alpha1.StageSpec) []*v1alpha1.Work {
	all := []*v1alpha1.Work{&spec.Work}
	for i := range spec.Origin.Calls {
		all = append(all, &spec.Origin.Calls[i].Work)
	}
	return all
}

// IsLoop reports whether a Stage has items.
func IsLoop(spec *v1alpha1.StageSpec) bool {
	return spec.Origin.Shard != nil || slices.ContainsFunc(WorkLayers(spec), (*v1alpha1.Work).IsLoop)
}

// NewResolver reads a spec.
func NewResolver(spec *v1alpha1.StageSpec) (*Resolver, error) {
	vars, err := expr.NewVars(&spec.Scope)
	if err != nil {
		return nil, err
	}
	s := &Resolver{Spec: spec, works: WorkLayers(spec), vars: vars}
	if !kinds.Of(s.Innermost()).UsesParallelism {
		return s, nil
	}
	for _, defaults := range spec.Origin.Defaults {
		if vars, err = expr.NewVars(&v1alpha1.ExpressionScope{Params: defaults.Params, Run: spec.Scope.Run}); err != nil {
			return nil, err
		}
		work := &v1alpha1.Work{Pod: defaults.Pod}
		if !s.IsDaemon() { // a daemon is meant to outlast the other stages, and a retry would change its address
			work.Retry, work.Timeout = defaults.Retry, defaults.Timeout
		}
		s.defaults = append(s.defaults, Layer{Work: work, Vars: vars})
	}
	return s, nil
}

// WithValueStore returns the source with a shelf for its large values.
func (s *Resolver) WithValueStore(shelf expr.ValueStore) *Resolver {
	on := *s
	on.vars, on.defaults = s.vars.WithStore(shelf), slices.Clone(s.defaults)
	for i := range on.defaults {
		on.defaults[i].Vars = on.defaults[i].Vars.WithStore(shelf)
	}
	return &on
}

// IsDaemon reports whether any layer makes the work a daemon.
func (s *Resolver) IsDaemon() bool {
	return slices.ContainsFunc(s.works, func(work *v1alpha1.Work) bool { return work.Daemon })
}

// UsesParallelism reports whether the work counts against `parallelism`.
func (s *Resolver) UsesParallelism() bool {
	return kinds.Of(s.Innermost()).UsesParallelism && !s.IsDaemon()
}

// Innermost returns the work that has the workload.
func (s *Resolver) Innermost() *v1alpha1.Work { return s.works[len(s.works)-1] }

// Resolve returns the job of one attempt. The item is nil unless the Stage is a loop. The state is
// set if the work is not to be done, and the job then serves only for the defaults of its outputs.
func (s *Resolver) Resolve(item *Item, history v1alpha1.AttemptHistory) (Resolved, *v1alpha1.State) {
	job, state := s.descend(item, history)
	if len(job.Layers) < len(s.works) {
		job.Layers = append(job.Layers, Layer{Work: s.Innermost(), Vars: expr.Vars{}})
	}
	return job, state
}

// ResolveLoop returns the layers of a loop down to the one that has its list, which is then the last.
// The templates below it, which have no params yet, are its defaults.
func (s *Resolver) ResolveLoop() (Resolved, *v1alpha1.State) {
	job, state := s.descend(nil, v1alpha1.AttemptHistory{})
	if job.Defaults = nil; s.Innermost().Uses == nil { // otherwise their policy is for the nested run
		for _, work := range s.works[len(job.Layers):] {
			job.Defaults = append(job.Defaults, Layer{Work: work, Vars: expr.Vars{}})
		}
	}
	return job, state
}

// descend goes from each layer to the next. It evaluates `when` before `with`, which it may guard.
func (s *Resolver) descend(item *Item, history v1alpha1.AttemptHistory) (Resolved, *v1alpha1.State) {
	job, vars := Resolved{Defaults: s.defaults, Scope: s.Spec.Scope}, s.vars
	for depth, work := range s.works {
		if depth > 0 {
			var err error
			if vars, err = s.call(&job, &s.Spec.Origin.Calls[depth-1], history); err != nil {
				return job, ExpressionErrorState(err)
			}
		}
		if work.IsLoop() && item != nil {
			encoded, err := expr.ToStoredUntyped(item.Value)
			if err != nil {
				return job, ExpressionErrorState(fmt.Errorf("item: %w", err))
			}
			vars, job.Scope.Item, job.Scope.Index = vars.WithItem(item.Value, item.Index), encoded, &item.Index
		}
		job.Layers = append(job.Layers, Layer{Work: work, Vars: vars})
		whole := work.IsLoop() && item == nil
		if whole && FiltersItems(work) {
			return job, nil
		}
		if state := EvaluateWhen(work.When, vars); state != nil || whole {
			return job, state
		}
	}
	return job, nil
}

// call binds a template's params, and makes them the job's scope.
func (s *Resolver) call(job *Resolved, call *v1alpha1.TemplateCall, history v1alpha1.AttemptHistory) (expr.Vars, error) {
	caller := job.WorkloadLayer()
	given, err := RenderArguments(caller.With, caller.Vars.WithAttempts(history))
	if err != nil {
		return nil, err
	}
	for name, value := range call.Given {
		if _, found := given[name]; !found {
			given[name] = value
		}
	}
	params, err := compile.BindParams(call.Params, compile.ResolveArguments(call.Params, given, nil), s.Spec.Scope.Run, s.vars.ValueStore())
	if err != nil {
		return nil, fmt.Errorf("with: %w", err)
	}
	job.Scope = v1alpha1.ExpressionScope{Params: params, Run: s.Spec.Scope.Run}
	vars, err := expr.NewVars(&job.Scope)
	return vars.WithStore(s.vars.ValueStore()), err
}

// RenderArguments renders a `with`.
func RenderArguments(with v1alpha1.Values, vars expr.Vars) (v1alpha1.Values, error) {
	given := v1alpha1.Values{}
	for _, name := range slices.Sorted(maps.Keys(with)) {
		value, err := vars.RenderKeepingRef(with[name])
		if err == nil {
			given[name], err = expr.ToStored(value)
		}
		if err != nil {
			return nil, fmt.Errorf("with.%s: %w", name, err)
		}
	}
	return given, nil
}
