package compile

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// libraryDefaults is how a Workflow's defaults apply to its templates when another workflow uses those.
// The Workflow is not being run then, so its params have only the values that they declare.
type libraryDefaults struct {
	// params are those that the defaults read, directly or not.
	params []v1alpha1.Param
	// unusableReason says why the defaults work only in a run of the Workflow itself. It is empty if they work anywhere.
	unusableReason string
}

// checkDefaults checks a workflow's defaults, which may be nil.
func (c *checker) checkDefaults(defaults *v1alpha1.Defaults, path *field.Path, scope *expr.Shape) {
	if defaults == nil {
		return
	}
	c.checkRetry(defaults.Retry, path.Child("retry"), scope.WithAttempts())
	c.checkTimeout(defaults.Timeout, path.Child("timeout"), scope.WithAttempts())
	c.checkPodSettings(defaults.Pod, path.Child("pod"), scope.WithAttempts().WithPod())
}

// ParamsOfDefaults returns the params that a workflow's defaults read, with those that these read in turn.
func ParamsOfDefaults(spec *v1alpha1.WorkflowSpec) []v1alpha1.Param {
	trial := &checker{quiet: true}
	trial.checkDefaults(spec.Defaults, field.NewPath("defaults"), expr.ScopeShape(nil, nil))
	reads := trial.takeReads()
	var params []v1alpha1.Param
	for _, param := range slices.Backward(spec.Params) {
		if reads.MayRead("params", param.Name) {
			params = append(params, param)
			reads = append(reads, expr.ValueReads(param.Default)...)
		}
	}
	slices.Reverse(params)
	return params
}

func newLibraryDefaults(spec *v1alpha1.WorkflowSpec, whole *Plan) libraryDefaults {
	library := libraryDefaults{params: ParamsOfDefaults(spec)}
	for _, param := range library.params {
		if param.Default == nil && param.ValueFrom == nil {
			library.unusableReason = fmt.Sprintf("they read its param %s, which has no default: give it one", param.Name)
		}
	}
	for _, mount := range whole.defaultVolumeUsage().mounts {
		isVolume := func(volume corev1.Volume) bool { return volume.Name == mount.volume }
		isClaim := func(claim v1alpha1.VolumeClaim) bool { return claim.Name == mount.volume }
		if slices.ContainsFunc(spec.Volumes, isVolume) || slices.ContainsFunc(spec.VolumeClaims, isClaim) {
			library.unusableReason = fmt.Sprintf("they mount its volume %s, and a template has its caller's volumes: "+
				"add the volume in defaults.pod.patch instead", mount.volume)
		}
	}
	return library
}

// findLibrary returns the Workflow that has a template, if that is another than the caller's and has defaults.
func findLibrary(callee, caller *Plan) *Plan {
	if callee == nil || callee.workflow == nil || callee.workflow == caller.workflow || callee.workflow == caller {
		return nil
	}
	if callee.workflow.Defaults == nil {
		return nil
	}
	return callee.workflow
}

// StageDefaults returns the defaults for a stage's Stage, innermost first, given those of the run that it is in.
// Each library whose template the stage calls adds its own.
func (n *Node) StageDefaults(
	around []v1alpha1.ScopedDefaults, lookups map[string]string, run *v1alpha1.RunVariables,
) (_ []v1alpha1.ScopedDefaults, err error) {
	for _, caller := range append([]*Node{n}, n.inlined...) {
		if library := findLibrary(caller.callee, caller.plan); library != nil && err == nil {
			around, err = library.prependLibraryDefaults(around, lookups, run)
		}
	}
	return around, err
}

// RunDefaults returns the defaults for the Stages of a run of the plan, innermost first, given those from around
// the run. The name is that of the outermost Workflow, and the params are the run's.
func (p *Plan) RunDefaults(
	around []v1alpha1.ScopedDefaults, name string, params map[string]v1alpha1.TypedValue,
	lookups map[string]string, run *v1alpha1.RunVariables,
) ([]v1alpha1.ScopedDefaults, error) {
	// A Stage that stands alone hands down no defaults, so the run of the template that it uses adds the library's.
	if p.workflow != nil && p.workflow.Defaults != nil && len(around) == 0 {
		return p.workflow.prependLibraryDefaults(nil, lookups, run)
	}
	if p.Defaults == nil {
		return around, nil
	}
	own := p.scopedDefaults(params)
	own.Workflow = cmp.Or(own.Workflow, name)
	return slices.Concat([]v1alpha1.ScopedDefaults{own}, around), nil
}

func (p *Plan) scopedDefaults(params map[string]v1alpha1.TypedValue) v1alpha1.ScopedDefaults {
	read := p.DefaultsReads.NarrowScope(&v1alpha1.ExpressionScope{Params: params})
	return v1alpha1.ScopedDefaults{Defaults: *p.Defaults, Workflow: p.key.Workflow, Params: read.Params}
}

// prependLibraryDefaults puts a Workflow's defaults in front of others, for a use of one of its templates.
func (p *Plan) prependLibraryDefaults(
	around []v1alpha1.ScopedDefaults, lookups map[string]string, run *v1alpha1.RunVariables,
) ([]v1alpha1.ScopedDefaults, error) {
	// If the Workflow is being run further out, its defaults keep the params of that run.
	isOwn := func(defaults v1alpha1.ScopedDefaults) bool { return defaults.Workflow == p.key.Workflow }
	if i := slices.IndexFunc(around, isOwn); i >= 0 {
		return slices.Concat(around[i:i+1], around[:i], around[i+1:]), nil
	}
	// Admission refuses the use of a library with an obstacle, and a run looks up what the defaults read.
	// A Workflow or a run that was stored without that check goes on without these defaults.
	given := ResolveArguments(p.libraryDefaults.params, nil, lookups)
	notLookedUp := func(param v1alpha1.Param) bool { return param.ValueFrom != nil && given[param.Name].Raw == nil }
	if p.libraryDefaults.unusableReason != "" || slices.ContainsFunc(p.libraryDefaults.params, notLookedUp) {
		return around, nil
	}
	params, err := BindParams(p.libraryDefaults.params, given, run, nil)
	if err != nil {
		return nil, fmt.Errorf("binding the params of a library's defaults: %w", err)
	}
	return slices.Concat([]v1alpha1.ScopedDefaults{p.scopedDefaults(params)}, around), nil
}
