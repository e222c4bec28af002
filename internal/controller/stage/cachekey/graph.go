package cachekey

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// Graph is what a nested run follows.
type Graph struct {
	Program *compile.Program
	Plan    *compile.Plan
	// Lookups holds what params have read from ConfigMaps.
	Lookups map[string]string
}

// walker visits each stage that a graph may run, with the values that are known before it starts.
type walker struct {
	*Dependencies
	*Graph
	// outer is the launch of the graph.
	outer attempt.Launch
	run   *v1alpha1.RunVariables
	// entered counts how often each plan is on the way to the current stage.
	entered map[*compile.Plan]int
	visited int
}

func (d *Dependencies) addGraph(launch attempt.Launch, graph *Graph) {
	run := ptr.Deref(launch.Spec.Scope.Run, v1alpha1.RunVariables{})
	run.Ending = nil // that of the run around the graph is not the graph's
	w := &walker{Dependencies: d, Graph: graph, outer: launch, run: &run, entered: map[*compile.Plan]int{}}
	w.addRun()
	for _, key := range graph.Program.ConfigMapKeys(graph.Plan, launch.Work.With) {
		d.addFact(graph.Lookups[compile.LookupKey(key)])
	}
	w.enter(graph.Plan, graph.Plan.Params, launch)
	d.subject = "it"
}

// addRun adds what the graph reads of `run`. A fact that does not tell one run from the next counts anyway.
func (w *walker) addRun() {
	reads := slices.Concat(w.Plan.RunReads(), countedReads(defaultWorks(w.outer.Spec)))
	reads = slices.DeleteFunc(reads, func(read expr.Path) bool { return read[0] != "run" })
	vars, _ := expr.NewVars(&v1alpha1.ExpressionScope{Run: w.run}) // only params and outputs can be invalid
	sum := expr.NewFingerprint()
	sum.AddReads(reads, vars)
	if sum.Err != nil {
		w.unknown("reads of run what cannot be put in a key: %.200v", sum.Err)
	}
	w.addFact(sum.Sum())

	shared := *w.run
	shared.Name, shared.UID, shared.Priority = "", "", 0
	shared.Labels, shared.Annotations = nil, nil
	shared.CreatedAt, shared.ScheduledAt = metav1.Time{}, metav1.Time{}
	w.addFact(shared)
}

// enter visits the stages of the plan that a launch runs. Of its params, only those given are known.
func (w *walker) enter(plan *compile.Plan, known []v1alpha1.Param, caller attempt.Launch) {
	// A recursion has other params each time. So it is visited once more, with none, which covers all depths.
	if w.entered[plan] == 1 {
		known = nil
	} else if w.entered[plan] > 1 {
		return
	}
	w.entered[plan]++
	defer func() { w.entered[plan]-- }()

	in := w.input(plan, known, caller)
	for _, node := range plan.Stages {
		w.visited++
		if w.visited > compile.MaxStages {
			w.subject = "it"
			w.uncacheable("has too many stages to look into")
			return
		}
		w.subject = "its stage " + node.Name
		spec, err := in.PreviewStageSpec(node)
		if err != nil {
			w.uncacheable(fmt.Sprintf("has defaults that cannot be worked out: %.200v", err))
			return
		}
		w.visit(node, spec)
	}
}

// input returns what the nested run would decide with, as far as that is known.
func (w *walker) input(plan *compile.Plan, known []v1alpha1.Param, caller attempt.Launch) *dag.Input {
	unlimited := *plan
	unlimited.Parallelism = nil // it may read what is not known, and cannot affect a result
	in := &dag.Input{
		Plan: &unlimited, Run: w.run, Inherited: caller.Spec.Origin.InheritedSettings, Lookups: w.Lookups, ValueStore: w.outer.Vars.ValueStore(),
	}
	given, err := effective.RenderArguments(caller.Work.With, caller.Vars)
	if err == nil {
		in.Params, err = compile.BindParams(known, compile.ResolveArguments(known, given, w.Lookups), w.run, in.ValueStore)
	}
	if err == nil {
		err = in.ApplyPlanSettings("")
	}
	if err != nil {
		w.unknown("has params that cannot be worked out beforehand: %.200v", err)
	}

	volumes, err := in.Volumes(&v1alpha1.WorkflowRun{})
	if err != nil || !namesOf(in.Params).cover(expr.ValueReads(asValue(plan.Volumes))) {
		w.opaque(in.Inherited.Volumes, "has volumes that depend on values which are only known once it runs")
		return in
	}
	in.Inherited.Volumes = withOwnClaims(volumes, plan.Claims)
	return in
}

// withOwnClaims describes a graph's own claims as ephemeral volumes, since they are made for it and not used after it.
func withOwnClaims(volumes []corev1.Volume, claims []v1alpha1.VolumeClaim) []corev1.Volume {
	volumes = slices.Clone(volumes)
	for _, claim := range claims {
		i := slices.IndexFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		template := &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec.PersistentVolumeClaimSpec}
		ephemeral := &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}
		volumes[i].VolumeSource = corev1.VolumeSource{Ephemeral: ephemeral}
	}
	return volumes
}

// visit adds what one stage of a graph depends on.
func (w *walker) visit(node *compile.Node, spec *v1alpha1.StageSpec) {
	innermost := node.InnermostWork()
	w.checkSpec(spec, innermost)
	if slices.ContainsFunc(innermost.Outputs, func(output v1alpha1.Output) bool { return output.To != nil }) {
		w.uncacheable("sends an output to a location: put cache on that stage instead")
	}
	var nested *compile.Plan
	if node.Origin.Graph != nil {
		nested = w.Program.Plan(*node.Origin.Graph)
	}
	reduced := reduce(spec, nested)
	if reduced.unknownArtifact != "" {
		w.unknown("may pass a location as %s, whose content is not known beforehand", reduced.unknownArtifact)
	}
	launch, err := w.launch(reduced.spec)
	switch {
	case err != nil:
		w.opaque(spec.Origin.Volumes, fmt.Sprintf("cannot be worked out beforehand: %.200v", err))
		if nested != nil {
			w.enter(nested, nil, attempt.Launch{Spec: spec, Work: &v1alpha1.Work{}})
		}
	case nested != nil:
		w.enter(nested, reduced.nestedParams, launch)
	case reduced.complete:
		w.addLaunch(launch)
	default:
		w.opaque(spec.Origin.Volumes, "takes an image, a volume, a ConfigMap, a Secret, a location or a patch "+
			"from a value that is only known once the graph runs")
	}
}

// launch returns the first launch of a Stage that the graph would make.
func (w *walker) launch(spec *v1alpha1.StageSpec) (attempt.Launch, error) {
	source, err := effective.NewResolver(spec)
	if err != nil {
		return attempt.Launch{}, err
	}
	first := v1alpha1.AttemptHistory{Attempt: 1}
	resolved, halt := source.WithValueStore(w.outer.Vars.ValueStore()).Resolve(nil, first)
	if halt != nil {
		return attempt.Launch{}, fmt.Errorf("binding its params: %s", halt.Message)
	}
	inner := resolved.WorkloadLayer()
	return attempt.Launch{
		Stage: w.outer.Stage, Spec: spec, Work: inner.Work, PodLayers: resolved.PodLayers(first), Scope: &resolved.Scope,
		History: first, Vars: inner.Vars.WithAttempts(first),
	}, nil
}
