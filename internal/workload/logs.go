package workload

import "windlass.dev/windlass/api/v1alpha1"

// ShouldArchiveLogs reports whether the logs of a Stage's pods are archived. They always are for a Stage that is not
// part of a run, since only a workflow can turn that off.
func ShouldArchiveLogs(spec *v1alpha1.StageSpec) bool {
	return spec.Origin.ArchiveLogs || spec.Origin.Root == ""
}
