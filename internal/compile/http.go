package compile

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/httpcall"
)

// MaxTasks is the size of the largest batch of calls.
const MaxTasks = 100

func (c *checker) http(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.request(call, path, func(text string, at *field.Path, literal func(string) error) { c.text(text, at, scope, literal) })
	// The text before the first expression must already be the start of a URL.
	if start, _, computed := strings.Cut(call.URL, "${{"); computed && start != "" {
		if start = strings.ToLower(start); !startsLike(start, "http://") && !startsLike(start, "https://") {
			c.invalidf(path.Child("url"), "a URL starts with http:// or https://")
		}
	}
	c.condition(call.SuccessCondition, path.Child("successCondition"), scope.WithExchange())
}

func startsLike(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// request passes each string of a request to check, with the rule for its final text.
func (c *checker) request(call *v1alpha1.HTTP, path *field.Path, check func(string, *field.Path, func(string) error)) {
	if call.URL == "" {
		c.required(path.Child("url"), "give the address to call")
	}
	httpcall.Walk(call, path, func(at *field.Path, text *string, rule func(string) error) {
		if text != &call.URL || call.URL != "" {
			check(*text, at, rule)
		}
	})
}

// TaskSet checks a batch of calls, whose requests are already rendered.
func TaskSet(spec *v1alpha1.TaskSetSpec, path *field.Path) field.ErrorList {
	if len(spec.Tasks) > MaxTasks {
		return field.ErrorList{field.TooMany(path.Child("tasks"), len(spec.Tasks), MaxTasks)}
	}
	if errs := checkSize(spec, path); errs != nil {
		return errs
	}
	c, seen := &checker{}, nameSet{}
	if len(spec.Tasks) == 0 {
		c.required(path.Child("tasks"), "add at least one task")
	}
	for i, task := range spec.Tasks {
		at := path.Child("tasks").Index(i)
		c.label(task.Name, at.Child("name"))
		c.unique(seen, task.Name, at.Child("name"))
		if task.HTTP == nil {
			c.required(at.Child("http"), "give the call to make")
			continue
		}
		scope := c.scopeShape(&task.Scope, at.Child("scope"))
		c.request(task.HTTP, at.Child("http"), func(text string, at *field.Path, rule func(string) error) { c.report(at, rule(text)) })
		c.condition(task.HTTP.SuccessCondition, at.Child("http", "successCondition"), scope.WithHistory().WithExchange())
		c.timeout(task.Timeout, at.Child("timeout"), scope.WithHistory())
		c.outputs(&v1alpha1.Work{HTTP: task.HTTP, Outputs: task.Outputs}, at.Child("outputs"), scope)
	}
	return c.errs
}
