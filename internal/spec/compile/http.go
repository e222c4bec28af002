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

func (c *checker) checkHTTP(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.checkRequest(call, path, func(text string, at *field.Path, literal func(string) error) { c.checkText(text, at, scope, literal) })
	// The text before the first expression must already be the start of a URL.
	if start, _, computed := strings.Cut(call.URL, "${{"); computed && start != "" {
		if start = strings.ToLower(start); !isEitherPrefix(start, "http://") && !isEitherPrefix(start, "https://") {
			c.invalidf(path.Child("url"), "a URL starts with http:// or https://")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		c.checkSentValue(call.Query[name], path.Child("query", name), scope)
	}
	if call.JSON != nil {
		c.checkSentValue(*call.JSON, path.Child("json"), scope)
	}
	c.checkHTTPConditions(call, path, scope)
}

// checkSentValue checks a value that leaves Windlass, where an artifact means nothing.
func (c *checker) checkSentValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	if c.checkValue(value, "", path, scope) == v1alpha1.TypeArtifact {
		c.invalidf(path, "a call cannot send an artifact: send it `to` a location from the stage that makes it")
	}
}

func (c *checker) checkHTTPConditions(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.checkCondition(call.SuccessCondition, path.Child("successCondition"), scope.WithExchange())
	c.checkCondition(call.FailureCondition, path.Child("failureCondition"), scope.WithExchange())
}

func isEitherPrefix(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// checkRequest passes each string of a request to check, with the rule for its final text.
func (c *checker) checkRequest(call *v1alpha1.HTTP, path *field.Path, check func(string, *field.Path, func(string) error)) {
	switch {
	case call.URL == "" && call.URLFrom == nil:
		c.required(path.Child("url"), "give the address to call")
	case call.URL != "" && call.URLFrom != nil:
		c.invalidf(path, "keep only one of url and urlFrom")
	}
	if bodies := namesOfSet(optionalField{"body", call.Body != ""}, optionalField{"bodyBase64", call.BodyBase64 != ""}, optionalField{"json", call.JSON != nil}); len(bodies) > 1 {
		c.invalidf(path, "a request has one body: keep only one of %s", strings.Join(bodies, " and "))
	}
	for i, header := range call.Headers {
		if at := path.Child("headers").Index(i); header.ValueFrom != nil && header.Value != "" {
			c.invalidf(at, "keep only one of value and valueFrom; text before the secret goes in prefix")
		} else if header.ValueFrom == nil && header.Prefix != "" {
			c.invalidf(at.Child("prefix"), "this is for valueFrom: write it in the value")
		}
	}
	if httpcall.IsPoll(call) && !httpcall.IsIdempotent(call) {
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

// CheckTaskSet checks a batch of calls, whose requests are already rendered.
func CheckTaskSet(spec *v1alpha1.TaskSetSpec, path *field.Path) field.ErrorList {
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
		c.checkDNSLabel(task.Name, at.Child("name"))
		c.checkUnique(seen, task.Name, at.Child("name"))
		for _, owned := range namesOfSet(optionalField{"plugin", task.Plugin != nil}, optionalField{"callback", task.Callback != nil}, optionalField{"report", task.Report != nil}) {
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
		c.checkRequest(task.HTTP, at.Child("http"), func(text string, at *field.Path, rule func(string) error) { c.report(at, rule(text)) })
		c.checkHTTPConditions(task.HTTP, at.Child("http"), scope.WithAttempts())
		c.checkTimeout(task.Timeout, at.Child("timeout"), scope.WithAttempts())
		c.checkOutputs(&v1alpha1.Work{HTTP: task.HTTP, Outputs: task.Outputs}, at.Child("outputs"), scope)
	}
	return c.errs
}
