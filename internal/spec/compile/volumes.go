package compile

import (
	"maps"
	"path"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/podpatch"
)

// checkVolumes checks a workflow's volumes and claims.
func (c *checker) checkVolumes(plan *Plan, scope *expr.Shape) {
	seen := nameSet{}
	text := func(at *field.Path, text string, _ interpolate.Usage) string {
		c.checkText(text, at, scope, nil)
		return text
	}
	for i := range plan.Volumes {
		volume, at := &plan.Volumes[i], plan.path.Child("volumes").Index(i)
		c.checkPodPartName(seen, volume.Name, at.Child("name"))
		interpolate.WalkData(&volume.VolumeSource, at, text)
		sources := 0
		for _, source := range reflect.ValueOf(volume.VolumeSource).Fields() {
			if !source.IsZero() {
				sources++
			}
		}
		if sources != 1 {
			c.invalidf(at, "a volume has exactly one source, such as emptyDir: {}, configMap or secret, but this has %d", sources)
		}
	}
	for i := range plan.Claims {
		claim, at := &plan.Claims[i], plan.path.Child("volumeClaims").Index(i)
		c.checkPodPartName(seen, claim.Name, at.Child("name"))
		checkOneOf(c, claim.Retain, at.Child("retain"), v1alpha1.RetainNever, v1alpha1.RetainOnFailure, v1alpha1.RetainAlways)
		interpolate.WalkData(&claim.Spec, at.Child("spec"), text)
		c.checkClaimSpec(&claim.Spec, at.Child("spec"))
	}
}

func (c *checker) checkClaimSpec(spec *v1alpha1.ClaimSpec, path *field.Path) {
	if len(spec.AccessModes) == 0 {
		c.required(path.Child("accessModes"), "give one, such as [ReadWriteOnce]")
	}
	for i, mode := range spec.AccessModes {
		checkLiteralOneOf(c, mode, path.Child("accessModes").Index(i), corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
	}
	sizes := func(list map[corev1.ResourceName]v1alpha1.Quantity, path *field.Path) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			text, at := string(list[name]), path.Child(string(name))
			size, err := resource.ParseQuantity(text)
			if checkOneOf(c, name, at, corev1.ResourceStorage) && !expr.HasExpr(text) && (err != nil || size.Sign() <= 0) {
				c.invalidf(at, "%.63q is not a size: write one such as 500Mi or 10Gi", text)
			}
		}
	}
	if len(spec.Resources.Requests) == 0 {
		c.required(path.Child("resources", "requests", "storage"), "give a size, such as 1Gi")
	}
	sizes(spec.Resources.Requests, path.Child("resources", "requests"))
	sizes(spec.Resources.Limits, path.Child("resources", "limits"))
}

// checkVolumeMounts checks what a container's mounts show by themselves.
func (c *checker) checkVolumeMounts(mounts []corev1.VolumeMount, list *field.Path) {
	taken := map[string]bool{}
	for i, mount := range mounts {
		at, folder := list.Index(i), path.Clean(mount.MountPath)
		if mount.Name == "" {
			c.required(at.Child("name"), "name one of the workflow's volumes or volumeClaims")
		}
		switch {
		case mount.MountPath == "":
			c.required(at.Child("mountPath"), "give the folder to mount it at")
		case podpatch.IsReservedPath(folder):
			c.invalidf(at.Child("mountPath"), "%s is reserved for Windlass: mount it elsewhere", podpatch.ReservedDir)
		case taken[folder]:
			c.invalidf(at.Child("mountPath"), "another volume is mounted there: choose another folder")
		}
		if taken[folder] = true; mount.SubPath != "" && mount.SubPathExpr != "" {
			c.invalidf(at, "keep only one of subPath and subPathExpr")
		}
	}
}
