package workload

import "windlass.dev/windlass/api/v1alpha1"

// ShouldArchiveLogs reports whether the logs of a Stage's pods are archived.
// A Stage that stands alone has no workflow to turn that off.
func ShouldArchiveLogs(spec *v1alpha1.StageSpec) bool {
	return spec.Origin.ArchiveLogs || spec.Origin.Root == ""
}
