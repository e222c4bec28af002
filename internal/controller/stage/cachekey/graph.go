package cachekey

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// Graph is the compiled graph that a nested run follows.
type Graph struct {
	Program *compile.Program
	Plan    *compile.Plan
	// Lookups holds the values that params have read from ConfigMaps.
	Lookups map[string]string
}

// graphWalker adds the dependencies of every stage that a graph may run. It renders each stage with only the values
// that are known before the graph starts.
type graphWalker struct {
	*Dependencies
	*Graph
	// graphLaunch is the launch of the cached stage, which runs the graph.
	graphLaunch attempt.Launch
	// run is what the graph's expressions read as `run`.
	run *v1alpha1.RunVariables
	// recursionDepth counts how often each plan occurs on the path to the current stage.
	recursionDepth map[*compile.Plan]int
	visitedStages  int
}

func (d *Dependencies) addGraph(launch attempt.Launch, graph *Graph) {
	run := ptr.Deref(launch.Spec.Scope.Run, v1alpha1.RunVariables{})
	run.Ending = nil // A `finally` stage knows how its own run ended, but the graph that it uses does not inherit that.
	w := &graphWalker{
		Dependencies:   d,
		Graph:          graph,
		graphLaunch:    launch,
		run:            &run,
		recursionDepth: map[*compile.Plan]int{},
	}
	w.addRunVariables()
	for _, key := range graph.Program.ConfigMapKeys(graph.Plan, launch.Work.With) {
		d.addKeyPart(graph.Lookups[compile.LookupKey(key)])
	}
	w.visitPlan(graph.Plan, graph.Plan.Params, launch)
	d.subject = "it"
}

// addRunVariables adds the fields of `run` to the key. A field that differs between runs, such as `run.name`, is added
// only if the graph reads it. The others, such as `run.namespace`, are always added.
func (w *graphWalker) addRunVariables() {
	reads := slices.Concat(w.Plan.RunReads(), keyFieldReads(defaultPodLayers(w.graphLaunch.Spec)))
	reads = slices.DeleteFunc(reads, func(read expr.Path) bool { return read[0] != "run" })
	vars, _ := expr.NewVars(&v1alpha1.ExpressionScope{Run: w.run}) // Only params and outputs can fail to decode.
	fingerprint := expr.NewFingerprint()
	fingerprint.AddReads(reads, vars)
	if fingerprint.Err != nil {
		w.noteUnknownInput("reads of run what cannot be put in a key: %.200v", fingerprint.Err)
	}
	w.addKeyPart(fingerprint.Sum())

	stableFields := *w.run
	stableFields.Name, stableFields.UID = "", ""
	stableFields.Priority = 0
	stableFields.Labels, stableFields.Annotations = nil, nil
	stableFields.CreatedAt, stableFields.ScheduledAt = metav1.Time{}, metav1.Time{}
	w.addKeyPart(stableFields)
}

// visitPlan visits the stages of the plan that a caller runs. Only the values of knownParams may be used.
func (w *graphWalker) visitPlan(plan *compile.Plan, knownParams []v1alpha1.Param, caller attempt.Launch) {
	// A recursive plan may get other params at each depth. One more visit with no known params covers all depths.
	if w.recursionDepth[plan] > 1 {
		return
	}
	if w.recursionDepth[plan] == 1 {
		knownParams = nil
	}
	w.recursionDepth[plan]++
	defer func() { w.recursionDepth[plan]-- }()

	runInput := w.previewRun(plan, knownParams, caller)
	for _, node := range plan.Stages {
		w.visitedStages++
		if w.visitedStages > compile.MaxStages {
			w.subject = "it"
			w.noteUncacheable("has too many stages to look into")
			return
		}
		w.subject = "its stage " + node.Name
		spec, err := runInput.PreviewStageSpec(node)
		if err != nil {
			w.noteUncacheable(fmt.Sprintf("has defaults that cannot be worked out: %.200v", err))
			return
		}
		w.visitStage(node, spec)
	}
}

// previewRun returns the input from which the nested run would build its Stages, as far as that is known now.
func (w *graphWalker) previewRun(plan *compile.Plan, knownParams []v1alpha1.Param, caller attempt.Launch) *dag.Input {
	// `parallelism` cannot affect a result, and may read a param that is not known.
	withoutParallelism := *plan
	withoutParallelism.Parallelism = nil
	in := &dag.Input{
		Plan:       &withoutParallelism,
		Run:        w.run,
		Inherited:  caller.Spec.Origin.InheritedSettings,
		Lookups:    w.Lookups,
		ValueStore: w.graphLaunch.Vars.ValueStore(),
	}
	if err := bindParams(in, knownParams, caller); err != nil {
		w.noteUnknownInput("has params that cannot be worked out beforehand: %.200v", err)
	}
	volumes, err := in.Volumes(&v1alpha1.WorkflowRun{})
	if err != nil || !readsOnlyKnown(encode(plan.Volumes), sets.KeySet(in.Params)) {
		w.noteUninspectable(in.Inherited.Volumes, "has volumes that depend on values which are only known once it runs")
		return in
	}
	in.Inherited.Volumes = replaceOwnClaims(volumes, plan.Claims)
	return in
}

// bindParams gives a run's input the known params, and the settings of its plan that depend on them.
func bindParams(in *dag.Input, knownParams []v1alpha1.Param, caller attempt.Launch) error {
	arguments, err := effective.RenderArguments(caller.Work.With, caller.Vars)
	if err != nil {
		return err
	}
	arguments = compile.ResolveArguments(knownParams, arguments, in.Lookups)
	in.Params, err = compile.BindParams(knownParams, arguments, in.Run, in.ValueStore)
	if err != nil {
		return err
	}
	return in.ApplyPlanSettings("")
}

// replaceOwnClaims replaces the volumes of a graph's `volumeClaims` with ephemeral volumes. They are equivalent for the
// cache, since such a claim is created for the graph and is not used after it.
func replaceOwnClaims(volumes []corev1.Volume, claims []v1alpha1.VolumeClaim) []corev1.Volume {
	volumes = slices.Clone(volumes)
	for _, claim := range claims {
		i := slices.IndexFunc(volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		template := &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec.PersistentVolumeClaimSpec}
		ephemeral := &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}
		volumes[i].VolumeSource = corev1.VolumeSource{Ephemeral: ephemeral}
	}
	return volumes
}

// visitStage adds what one stage of a graph depends on.
func (w *graphWalker) visitStage(node *compile.Node, spec *v1alpha1.StageSpec) {
	innermost := node.InnermostWork()
	w.checkUnrenderedSpec(spec, innermost)
	if slices.ContainsFunc(innermost.Outputs, func(output v1alpha1.Output) bool { return output.To != nil }) {
		w.noteUncacheable("sends an output to a location: put cache on that stage instead")
	}
	var nestedPlan *compile.Plan
	if node.Origin.Graph != nil {
		nestedPlan = w.Program.Plan(*node.Origin.Graph)
	}
	reduced := reduceSpec(spec, nestedPlan)
	if reduced.unknownArtifactParam != "" {
		w.noteUnknownInput(
			"may pass a location as %s, whose content is not known beforehand", reduced.unknownArtifactParam)
	}
	launch, err := w.firstLaunch(reduced.spec)
	switch {
	case err != nil:
		w.noteUninspectable(spec.Origin.Volumes, fmt.Sprintf("cannot be worked out beforehand: %.200v", err))
		if nestedPlan != nil {
			w.visitPlan(nestedPlan, nil, attempt.Launch{Spec: spec, Work: &v1alpha1.Work{}})
		}
	case nestedPlan != nil:
		w.visitPlan(nestedPlan, reduced.knownNestedParams, launch)
	case reduced.canRender:
		w.addLaunch(launch)
	default:
		w.noteUninspectable(spec.Origin.Volumes, "takes an image, a volume, a ConfigMap, a Secret, a location or "+
			"a patch from a value that is only known once the graph runs")
	}
}

// firstLaunch returns the launch of the first attempt of a Stage that the graph would create.
func (w *graphWalker) firstLaunch(spec *v1alpha1.StageSpec) (attempt.Launch, error) {
	resolver, err := effective.NewResolver(spec)
	if err != nil {
		return attempt.Launch{}, err
	}
	firstAttempt := v1alpha1.AttemptHistory{Attempt: 1}
	resolved, endState := resolver.WithValueStore(w.graphLaunch.Vars.ValueStore()).Resolve(nil, firstAttempt)
	if endState != nil {
		return attempt.Launch{}, fmt.Errorf("binding its params: %s", endState.Message)
	}
	layer := resolved.WorkloadLayer()
	return attempt.Launch{
		Stage:     w.graphLaunch.Stage,
		Spec:      spec,
		Work:      layer.Work,
		PodLayers: resolved.PodLayers(firstAttempt),
		Scope:     &resolved.Scope,
		History:   firstAttempt,
		Vars:      layer.Vars.WithAttempts(firstAttempt),
	}, nil
}
