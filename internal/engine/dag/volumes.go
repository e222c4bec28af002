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

// ClaimName names the PersistentVolumeClaim that stands for a claim in the run's current round. One
// that is made anew has a new name, since the old one may take a while to go.
func ClaimName(run *v1alpha1.WorkflowRun, claim string) string {
	return cmp.Or(run.Status.Round.Claims[claim], names.Stage(run.Name, run.UID, claim, run.Status.Round.Number))
}

// ClaimSpec renders one of the plan's claims.
func (in *Input) ClaimSpec(index int, vars expr.Vars) (spec corev1.PersistentVolumeClaimSpec, err error) {
	rendered, path := in.Plan.Claims[index].Spec.DeepCopy(), field.NewPath("volumeClaims").Index(index).Child("spec")
	if err := renderData(rendered, path, vars); err != nil {
		return spec, err
	}
	data, _ := json.Marshal(rendered) // a decoded spec always encodes
	if err := json.Unmarshal(data, &spec); err != nil {
		return spec, fmt.Errorf("%s: the size must be a quantity such as 10Gi: %w", path.Child("resources"), err)
	}
	return spec, nil
}

// Volumes returns what a run's pods can mount: the plan's volumes and claims, and those from around
// the run whose names these do not take.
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
		if err := renderData(volume, field.NewPath("volumes").Index(i), vars); err != nil {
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

func renderData[T any](value *T, path *field.Path, vars expr.Vars) (first error) {
	interpolate.WalkData(value, path, func(at *field.Path, text string, _ interpolate.Usage) string {
		result, err := vars.Render(text)
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", at, err)
		}
		return result
	})
	return first
}

// PlanRerun is Rerun for a round of whose claims only some are left. The stages that mounted any
// other run again in full, since what they wrote is gone.
func PlanRerun(left map[string]string, finished Input, named []string) v1alpha1.RoundStatus {
	named = slices.Clone(named)
	for _, claim := range finished.Plan.Claims {
		if left[claim.Name] != "" {
			continue
		}
		for _, node := range finished.Plan.Stages {
			if (finished.Stage(node.Name) != nil || finished.Round.Resumed[node.Name] != "") && node.MayMount(claim.Name) {
				named = append(named, node.Name)
			}
		}
	}
	next := Rerun(finished, named)
	next.Claims = left
	return next
}
