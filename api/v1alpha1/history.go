package v1alpha1

// FinalizerRecord keeps an outermost run until history has recorded its current round and its logs are archived.
const FinalizerRecord = "windlass.dev/record"

// ArchivesLogs reports whether the logs of a run of this workflow are archived.
// They are by default, unless the run has remote pods, whose logs the gateway cannot read.
func (w *WorkflowSpec) ArchivesLogs(run *WorkflowRun) bool {
	if w.ArchiveLogs != nil {
		return *w.ArchiveLogs
	}
	return run.Spec.Execution.Resolve(run.Namespace) == nil
}
