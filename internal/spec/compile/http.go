package compile

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/interpolate"
)

// checkHTTP checks an HTTP call whose request may hold expressions.
func (c *checker) checkHTTP(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.checkRequest(call, path, func(f interpolate.Field) { c.checkText(*f.Text, f.Path, scope, f.Check) })
	if literalStart, _, isComputed := strings.Cut(call.URL, "${{"); isComputed && !mayStartURL(literalStart) {
		c.invalidf(path.Child("url"), "a URL starts with http:// or https://")
	}
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		c.checkSentValue(call.Query[name], path.Child("query", name), scope)
	}
	if call.JSON != nil {
		c.checkSentValue(*call.JSON, path.Child("json"), scope)
	}
	c.checkHTTPConditions(call, path, scope)
}

// mayStartURL reports whether some HTTP URL starts with text.
func mayStartURL(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"http://", "https://"}, func(scheme string) bool {
		return strings.HasPrefix(text, scheme) || strings.HasPrefix(scheme, text)
	})
}

// checkSentValue checks a JSON value that is sent out of Windlass. The receiver could do nothing with an artifact.
func (c *checker) checkSentValue(value v1alpha1.Value, path *field.Path, scope *expr.Shape) {
	typ := c.checkValue(value, "", path, scope)
	if typ == v1alpha1.TypeArtifact {
		c.invalidf(path, "a call cannot send an artifact: send it `to` a location from the stage that makes it")
	}
}

func (c *checker) checkHTTPConditions(call *v1alpha1.HTTP, path *field.Path, scope *expr.Shape) {
	c.checkCondition(call.SuccessCondition, path.Child("successCondition"), scope.WithExchange())
	c.checkCondition(call.FailureCondition, path.Child("failureCondition"), scope.WithExchange())
}

// checkRequest checks which of a request's fields are set together, and then calls checkField for each of its strings.
func (c *checker) checkRequest(call *v1alpha1.HTTP, path *field.Path, checkField func(interpolate.Field)) {
	switch {
	case call.URL == "" && call.URLFrom == nil:
		c.required(path.Child("url"), "give the address to call")
	case call.URL != "" && call.URLFrom != nil:
		c.invalidf(path, "keep only one of url and urlFrom")
	}
	if bodies := bodyFields(call); len(bodies) > 1 {
		c.invalidf(path, "a request has one body: keep only one of %s", strings.Join(bodies, " and "))
	}
	for i, header := range call.Headers {
		headerPath := path.Child("headers").Index(i)
		if header.ValueFrom != nil && header.Value != "" {
			c.invalidf(headerPath, "keep only one of value and valueFrom; text before the secret goes in prefix")
		} else if header.ValueFrom == nil && header.Prefix != "" {
			c.invalidf(headerPath.Child("prefix"), "this is for valueFrom: write it in the value")
		}
	}
	if httpcall.IsPoll(call) && !httpcall.IsIdempotent(call) {
		c.invalidf(path.Child("idempotent"), "a poll is sent again and again: remove this, or pollInterval")
	}
	if call.CABundle != "" && call.InsecureSkipVerify {
		c.invalidf(path, "keep only one of caBundle and insecureSkipVerify")
	}
	for _, f := range httpcall.Fields(call, path) {
		isMissingURL := f.Text == &call.URL && call.URL == "" // That has been reported above.
		if !isMissingURL {
			checkField(f)
		}
	}
}

// bodyFields returns the names of the fields that give a call a body.
func bodyFields(call *v1alpha1.HTTP) []string {
	return optionalFields{
		{"body", call.Body != ""},
		{"bodyBase64", call.BodyBase64 != ""},
		{"json", call.JSON != nil},
	}.namesOfSet()
}
