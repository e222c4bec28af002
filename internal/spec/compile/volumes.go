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

// checkVolumes checks a workflow's `volumes` and `volumeClaims`, which share one set of names.
func (c *checker) checkVolumes(plan *Plan, scope *expr.Shape) {
	seen := nameSet{}
	for i := range plan.Volumes {
		volume, volumePath := &plan.Volumes[i], plan.path.Child("volumes").Index(i)
		c.checkPodPartName(seen, volume.Name, volumePath.Child("name"))
		interpolate.WalkData(&volume.VolumeSource, volumePath, c.textVisitor(scope))
		if count := countSources(volume.VolumeSource); count != 1 {
			c.invalidf(volumePath,
				"a volume has exactly one source, such as emptyDir: {}, configMap or secret, but this has %d", count)
		}
	}
	for i := range plan.Claims {
		claim, claimPath := &plan.Claims[i], plan.path.Child("volumeClaims").Index(i)
		c.checkPodPartName(seen, claim.Name, claimPath.Child("name"))
		checkOneOf(c, claim.Retain, claimPath.Child("retain"),
			v1alpha1.RetainNever, v1alpha1.RetainOnFailure, v1alpha1.RetainAlways)
		interpolate.WalkData(&claim.Spec, claimPath.Child("spec"), c.textVisitor(scope))
		c.checkClaimSpec(&claim.Spec, claimPath.Child("spec"))
	}
}

// countSources returns how many of the fields of a VolumeSource are set.
func countSources(source corev1.VolumeSource) int {
	count := 0
	for _, value := range reflect.ValueOf(source).Fields() {
		if !value.IsZero() {
			count++
		}
	}
	return count
}

func (c *checker) checkClaimSpec(spec *v1alpha1.ClaimSpec, specPath *field.Path) {
	if len(spec.AccessModes) == 0 {
		c.required(specPath.Child("accessModes"), "give one, such as [ReadWriteOnce]")
	}
	for i, mode := range spec.AccessModes {
		checkLiteralOneOf(c, mode, specPath.Child("accessModes").Index(i),
			corev1.ReadWriteOnce, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOncePod)
	}
	if len(spec.Resources.Requests) == 0 {
		c.required(specPath.Child("resources", "requests", "storage"), "give a size, such as 1Gi")
	}
	c.checkClaimSizes(spec.Resources.Requests, specPath.Child("resources", "requests"))
	c.checkClaimSizes(spec.Resources.Limits, specPath.Child("resources", "limits"))
}

// checkClaimSizes checks a claim's `requests` or `limits`, which may have only `storage`.
func (c *checker) checkClaimSizes(sizes map[corev1.ResourceName]v1alpha1.Quantity, listPath *field.Path) {
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		text, sizePath := string(sizes[name]), listPath.Child(string(name))
		isStorage := checkOneOf(c, name, sizePath, corev1.ResourceStorage)
		if !isStorage || expr.HasExpr(text) {
			continue
		}
		if size, err := resource.ParseQuantity(text); err != nil || size.Sign() <= 0 {
			c.invalidf(sizePath, "%.63q is not a size: write one such as 500Mi or 10Gi", text)
		}
	}
}

// checkVolumeMounts checks the fields of a container's mounts. checkMountsAreDeclared checks that the volumes exist.
func (c *checker) checkVolumeMounts(mounts []corev1.VolumeMount, listPath *field.Path) {
	usedFolders := map[string]bool{}
	for i, volumeMount := range mounts {
		entryPath := listPath.Index(i)
		if volumeMount.Name == "" {
			c.required(entryPath.Child("name"), "name one of the workflow's volumes or volumeClaims")
		}
		folder := path.Clean(volumeMount.MountPath)
		switch {
		case volumeMount.MountPath == "":
			c.required(entryPath.Child("mountPath"), "give the folder to mount it at")
		case podpatch.IsReservedPath(folder):
			c.invalidf(entryPath.Child("mountPath"), "%s is reserved for Windlass: mount it elsewhere",
				podpatch.ReservedDir)
		case usedFolders[folder]:
			c.invalidf(entryPath.Child("mountPath"), "another volume is mounted there: choose another folder")
		}
		usedFolders[folder] = true
		if volumeMount.SubPath != "" && volumeMount.SubPathExpr != "" {
			c.invalidf(entryPath, "keep only one of subPath and subPathExpr")
		}
	}
}
