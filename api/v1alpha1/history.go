package v1alpha1

// FinalizerRecord keeps an outermost run until history has its current round, and the logs of its pods are archived.
const FinalizerRecord = "windlass.dev/record"

// ArchivesLogs reports whether the logs of a run of this workflow are archived.
// The gateway cannot read those of pods that run elsewhere.
func (w *WorkflowSpec) ArchivesLogs(run *WorkflowRun) bool {
	if w.ArchiveLogs != nil {
		return *w.ArchiveLogs
	}
	return run.Spec.Execution.Resolve(run.Namespace) == nil
}
