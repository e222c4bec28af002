package dag

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// ClaimName returns the name of the PersistentVolumeClaim for one of the run's `volumeClaims` in the current round.
// A round that does not keep a claim creates one with a new name, because the old one may still be terminating.
func ClaimName(run *v1alpha1.WorkflowRun, claim string) string {
	return cmp.Or(run.Status.Round.Claims[claim], names.Stage(run.Name, run.UID, claim, run.Status.Round.Number))
}

// ClaimSpec renders the spec of one of the plan's `volumeClaims`.
func (in *Input) ClaimSpec(index int, vars expr.Vars) (corev1.PersistentVolumeClaimSpec, error) {
	var spec corev1.PersistentVolumeClaimSpec
	path := field.NewPath("volumeClaims").Index(index).Child("spec")
	rendered := in.Plan.Claims[index].Spec.DeepCopy()
	if err := renderStrings(rendered, path, vars); err != nil {
		return spec, err
	}
	// The declared spec has the size as text, so that it can be an expression. Decoding parses it as a quantity.
	data, _ := json.Marshal(rendered) // A spec that was decoded from JSON always encodes.
	if err := json.Unmarshal(data, &spec); err != nil {
		return spec, fmt.Errorf("%s: the size must be a quantity such as 10Gi: %w", path.Child("resources"), err)
	}
	return spec, nil
}

// Volumes returns the volumes that a run's pods can mount: the plan's `volumes` and `volumeClaims`, and those that a
// nested run inherits. The plan's own volume hides an inherited one of the same name.
func (in *Input) Volumes(run *v1alpha1.WorkflowRun) ([]corev1.Volume, error) {
	if len(in.Plan.Volumes)+len(in.Plan.Claims) == 0 {
		return in.Inherited.Volumes, nil
	}
	vars, err := in.Vars()
	if err != nil {
		return nil, err
	}
	var volumes []corev1.Volume
	for i := range in.Plan.Volumes {
		volume := in.Plan.Volumes[i].DeepCopy()
		if err := renderStrings(volume, field.NewPath("volumes").Index(i), vars); err != nil {
			return nil, err
		}
		volumes = append(volumes, *volume)
	}
	for _, claim := range in.Plan.Claims {
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: ClaimName(run, claim.Name)},
		}})
	}
	for _, outer := range in.Inherited.Volumes {
		if !slices.ContainsFunc(volumes, func(own corev1.Volume) bool { return own.Name == outer.Name }) {
			volumes = append(volumes, outer)
		}
	}
	return volumes, nil
}

// renderStrings renders the expressions in every string of a value, in place. It returns the first error.
func renderStrings[T any](value *T, path *field.Path, vars expr.Vars) error {
	var firstErr error
	interpolate.WalkData(value, path, func(at *field.Path, text string, _ interpolate.Usage) string {
		rendered, err := vars.Render(text)
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", at, err)
		}
		return rendered
	})
	return firstErr
}
