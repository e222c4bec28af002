package compile

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// MaxTasks is the most tasks that one TaskSet may have.
const MaxTasks = 100

// CheckTaskSet checks a TaskSet that a user has created. Its requests count as rendered already, so only its
// conditions, timeouts and outputs may hold expressions.
func CheckTaskSet(spec *v1alpha1.TaskSetSpec, path *field.Path) field.ErrorList {
	if len(spec.Tasks) > MaxTasks {
		return field.ErrorList{field.TooMany(path.Child("tasks"), len(spec.Tasks), MaxTasks)}
	}
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c := &checker{}
	if len(spec.Tasks) == 0 {
		c.required(path.Child("tasks"), "add at least one task")
	}
	seen := nameSet{}
	for i := range spec.Tasks {
		task, taskPath := &spec.Tasks[i], path.Child("tasks").Index(i)
		c.checkDNSLabel(task.Name, taskPath.Child("name"))
		c.checkUnique(seen, task.Name, taskPath.Child("name"))
		c.checkTask(task, taskPath)
	}
	return c.errs
}

func (c *checker) checkTask(task *v1alpha1.Task, path *field.Path) {
	c.refuseFields(path, "only the manager sets this: apply a Stage with a plugin or a delegate", optionalFields{
		{"plugin", task.Plugin != nil},
		{"callback", task.Callback != nil},
		{"report", task.Report != nil},
	})
	if task.HTTP == nil {
		c.required(path.Child("http"), "give the call to make")
		return
	}
	if task.BodyRef != nil && len(bodyFields(task.HTTP)) > 0 {
		c.invalidf(path.Child("bodyRef"), "a request has one body: keep only this, or the one in http")
	}
	scope := c.checkCarriedScope(&task.Scope, path.Child("scope"))
	c.checkRequest(task.HTTP, path.Child("http"), func(f interpolate.Field) { c.report(f.Path, f.Validate()) })
	c.checkHTTPConditions(task.HTTP, path.Child("http"), scope.WithAttempts())
	c.checkTimeout(task.Timeout, path.Child("timeout"), scope.WithAttempts())
	c.checkOutputs(&v1alpha1.Work{HTTP: task.HTTP, Outputs: task.Outputs}, path.Child("outputs"), scope)
}
