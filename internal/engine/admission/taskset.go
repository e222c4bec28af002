package admission

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

func (r *review) reviewTaskSet() (Result, error) {
	if isRestore(r.Request) {
		return reviewRestored[v1alpha1.TaskSetSpec](r.Request)
	}
	return reviewSpec(r.Request, specRules[v1alpha1.TaskSetSpec]{
		setDefaults: defaultTaskSet,
		checkCreate: compile.CheckTaskSet,
		checkUpdate: checkTaskSetUpdate,
	})
}

// checkTaskSetUpdate allows two changes to a task: it can be cancelled, and a delegate can report its result once.
func checkTaskSetUpdate(before, after *v1alpha1.TaskSetSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	// Copy the allowed changes into before, so that any difference which remains is one that is not allowed.
	for i := range min(len(before.Tasks), len(after.Tasks)) {
		oldTask, newTask := &before.Tasks[i], &after.Tasks[i]
		oldTask.Cancel = oldTask.Cancel || newTask.Cancel
		if oldTask.Callback != nil && oldTask.Report == nil && newTask.Report != nil {
			oldTask.Report = newTask.Report
			reportPath := path.Child("tasks").Index(i).Child("report")
			errs = append(errs, checkResultContent(oldTask.Callback.Outputs, newTask.Report, reportPath)...)
		}
	}
	const advice = "a task can only be cancelled; make another TaskSet for other calls"
	return append(errs, checkImmutable(before, after, path, advice)...)
}
