package compile

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// MaxTasks is the size of the largest batch of calls.
const MaxTasks = 100

func (c *checker) http(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	if call == nil {
		return
	}
	c.request(call, path, func(text string, at *field.Path, literal func(string) error) { c.text(text, at, scope, literal) })
	// The text before the first expression must already be the start of a URL.
	if start, _, computed := strings.Cut(call.URL, "${{"); computed && start != "" {
		if start = strings.ToLower(start); !startsLike(start, "http://") && !startsLike(start, "https://") {
			c.invalidf(path.Child("url"), "a URL starts with http:// or https://")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		c.data(call.Query[name], path.Child("query", name), scope)
	}
	if call.JSON != nil {
		c.data(*call.JSON, path.Child("json"), scope)
	}
	c.conditions(call, path, scope)
}

// data checks a value that leaves Windlass, where an artifact means nothing.
func (c *checker) data(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	if c.value(value, "", path, scope) == v1alpha1.TypeArtifact {
		c.invalidf(path, "a call cannot send an artifact: send it `to` a location from the stage that makes it")
	}
}

func (c *checker) conditions(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.condition(call.SuccessCondition, path.Child("successCondition"), scope.WithExchange())
	c.condition(call.FailureCondition, path.Child("failureCondition"), scope.WithExchange())
}

func startsLike(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// request passes each string of a request to check, with the rule for its final text.
func (c *checker) request(call *v1alpha1.HTTP, path *field.Path, check func(string, *field.Path, func(string) error)) {
	switch {
	case call.URL == "" && call.URLFrom == nil:
		c.required(path.Child("url"), "give the address to call")
	case call.URL != "" && call.URLFrom != nil:
		c.invalidf(path, "keep only one of url and urlFrom")
	}
	if bodies := set(named{"body", call.Body != ""}, named{"bodyBase64", call.BodyBase64 != ""}, named{"json", call.JSON != nil}); len(bodies) > 1 {
		c.invalidf(path, "a request has one body: keep only one of %s", strings.Join(bodies, " and "))
	}
	for i, header := range call.Headers {
		if at := path.Child("headers").Index(i); header.ValueFrom != nil && header.Value != "" {
			c.invalidf(at, "keep only one of value and valueFrom; text before the secret goes in prefix")
		} else if header.ValueFrom == nil && header.Prefix != "" {
			c.invalidf(at.Child("prefix"), "this is for valueFrom: write it in the value")
		}
	}
	if httpcall.Polls(call) && !httpcall.Idempotent(call) {
		c.invalidf(path.Child("idempotent"), "a poll is sent again and again: remove this, or pollInterval")
	}
	if call.CABundle != "" && call.InsecureSkipVerify {
		c.invalidf(path, "keep only one of caBundle and insecureSkipVerify")
	}
	httpcall.Walk(call, path, func(at *field.Path, text *string, rule func(string) error) {
		if text != &call.URL || call.URL != "" {
			check(*text, at, rule)
		}
	})
}

func (c *checker) plugin(task v1alpha1.Values, path *field.Path, scope *expr.Shape) {
	if task != nil && len(task) != 1 {
		c.invalidf(path, "it has exactly one key, the plugin's name, as in {slack: {text: hello}}")
	}
	for _, name := range slices.Sorted(maps.Keys(task)) {
		c.data(task[name], path.Child(name), scope)
	}
}

func (c *checker) delegate(delegate *v1alpha1.Delegate, path *field.Path, scope *expr.Shape) {
	if delegate != nil {
		c.http(httpcall.OfDelegate(delegate), path, scope)
		c.text(delegate.Type, path.Child("type"), scope, nil)
		c.text(delegate.Config, path.Child("config"), scope, nil)
	}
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
		for _, owned := range set(named{"plugin", task.Plugin != nil}, named{"callback", task.Callback != nil}, named{"report", task.Report != nil}) {
			c.invalidf(at.Child(owned), "only the manager sets this: apply a Stage with a plugin or a delegate")
		}
		if task.HTTP == nil {
			c.required(at.Child("http"), "give the call to make")
			continue
		}
		if task.BodyRef != nil && (task.HTTP.Body != "" || task.HTTP.BodyBase64 != "" || task.HTTP.JSON != nil) {
			c.invalidf(at.Child("bodyRef"), "a request has one body: keep only this, or the one in http")
		}
		scope := c.scopeShape(&task.Scope, at.Child("scope"))
		c.request(task.HTTP, at.Child("http"), func(text string, at *field.Path, rule func(string) error) { c.report(at, rule(text)) })
		c.conditions(task.HTTP, at.Child("http"), scope.WithHistory())
		c.timeout(task.Timeout, at.Child("timeout"), scope.WithHistory())
		c.outputs(&v1alpha1.Work{HTTP: task.HTTP, Outputs: task.Outputs}, at.Child("outputs"), scope)
	}
	return c.errs
}
