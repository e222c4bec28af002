package trigger

import (
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// ReplacedByAnnotation returns the value of v1alpha1.AnnotationReplacedBy for a run that is cancelled to make way for
// a new one. It includes the round, because the annotation stays on the run through a later rerun.
func ReplacedByAnnotation(old *v1alpha1.WorkflowRun, newRunName string) string {
	return fmt.Sprintf("%d/%s", old.RerunCount(), newRunName)
}

// ReplacedBy returns the name of the run for which a trigger has cancelled this one in its current round, or "".
func ReplacedBy(run *v1alpha1.WorkflowRun) string {
	prefix := ReplacedByAnnotation(run, "")
	if name, found := strings.CutPrefix(run.Annotations[v1alpha1.AnnotationReplacedBy], prefix); found {
		return name
	}
	return ""
}
