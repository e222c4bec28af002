package httpcall

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Render returns a call, written at root, with its request rendered. Its conditions and its Secrets
// are left for the agent.
func Render(call *v1alpha1.HTTP, root *field.Path, vars expr.Vars) (*v1alpha1.HTTP, error) {
	rendered := call.DeepCopy()
	var first error
	note := func(path *field.Path, err error) {
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", path, err)
		}
	}
	Walk(rendered, root, func(path *field.Path, text *string, rule func(string) error) {
		var guards []expr.Guard
		if text == &rendered.URL {
			guards = append(guards, expr.GuardURL)
		}
		var err error
		if *text, err = vars.Render(*text, guards...); err == nil {
			err = rule(*text)
		}
		note(path, err)
	})
	rendered.URL = EscapeInvalidURLChars(rendered.URL)
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		var err error
		rendered.Query[name], err = renderValue(call.Query[name], vars)
		note(root.Child("query", name), err)
	}
	if call.JSON != nil {
		value, err := renderValue(*call.JSON, vars)
		note(root.Child("json"), err)
		// As text it is stored exactly, and can be shelved like any other body.
		rendered.JSON, rendered.Body, rendered.Headers = nil, string(value.Raw), withJSONType(rendered.Headers)
	}
	return rendered, first
}

func renderValue(value v1alpha1.Value, vars expr.Vars) (v1alpha1.Value, error) {
	rendered, err := vars.RenderValue(value)
	if err != nil {
		return v1alpha1.Value{}, err
	}
	return expr.ToJSON(rendered)
}

func withJSONType(headers []v1alpha1.Header) []v1alpha1.Header {
	if slices.ContainsFunc(headers, func(header v1alpha1.Header) bool { return strings.EqualFold(header.Name, "Content-Type") }) {
		return headers
	}
	return append(slices.Clip(headers), v1alpha1.Header{Name: "Content-Type", Value: "application/json"})
}

// Headers returns those of a call that has been rendered, or was written as a task.
func Headers(call *v1alpha1.HTTP) []v1alpha1.Header {
	if call.JSON != nil {
		return withJSONType(call.Headers)
	}
	return call.Headers
}

// Body returns the body of such a call.
func Body(call *v1alpha1.HTTP) ([]byte, error) {
	switch {
	case call.JSON != nil:
		return call.JSON.Raw, nil
	case call.BodyBase64 != "":
		return decodeBase64(call.BodyBase64)
	}
	return []byte(call.Body), nil
}

func decodeBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}

// BuildURL adds the query of such a call to an address.
func BuildURL(address string, call *v1alpha1.HTTP) (*url.URL, error) {
	parsed, err := url.Parse(EscapeInvalidURLChars(address))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		value, err := expr.FromValue(call.Query[name])
		if err != nil {
			return nil, fmt.Errorf("query.%s: %w", name, err)
		}
		for _, entry := range queryValues(value) {
			text, err := expr.ToText(entry)
			if err != nil {
				return nil, fmt.Errorf("query.%s: %w", name, err)
			}
			parsed.RawQuery = strings.TrimPrefix(parsed.RawQuery+"&", "&") + expr.PercentEscape(name) + "=" + expr.PercentEscape(text)
		}
	}
	return parsed, nil
}

func queryValues(value ref.Val) (all []ref.Val) {
	list, isList := value.(traits.Lister)
	if !isList {
		list = types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{value})
	}
	for it := list.Iterator(); it.HasNext() == types.True; {
		if entry := it.Next(); entry != types.NullValue {
			all = append(all, entry)
		}
	}
	return all
}

var (
	originPattern  = regexp.MustCompile(`^[^/]*//[^/?#]*`)
	invalidURLChar = regexp.MustCompile("[ \"<>\\\\^`{|}[:^ascii:]]")
)

// EscapeInvalidURLChars percent-escapes the characters that no URL may hold after its host. Given one in a
// path, net/url would escape the whole path afresh, and turn a value's %2F back into a slash.
func EscapeInvalidURLChars(address string) string {
	start := originPattern.FindString(address)
	return start + invalidURLChar.ReplaceAllStringFunc(address[len(start):], url.PathEscape)
}

// ForDelegate returns the call that a delegate is, less its body.
func ForDelegate(delegate *v1alpha1.Delegate) *v1alpha1.HTTP {
	return &v1alpha1.HTTP{Method: http.MethodPost, URL: delegate.URL, Headers: withJSONType(delegate.Headers)}
}
