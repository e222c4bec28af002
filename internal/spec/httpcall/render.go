package httpcall

import (
	"cmp"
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
	"windlass.dev/windlass/internal/spec/interpolate"
)

// Render returns a copy of a call with its request rendered. path is where the call is written, for error messages.
// The agent evaluates the conditions and reads the Secrets later.
func Render(call *v1alpha1.HTTP, path *field.Path, vars expr.Vars) (*v1alpha1.HTTP, error) {
	rendered := call.DeepCopy()
	firstErr := interpolate.RenderFields(Fields(rendered, path), vars)
	rendered.URL = EscapeInvalidURLChars(rendered.URL)
	for _, name := range slices.Sorted(maps.Keys(call.Query)) {
		value, err := renderJSON(call.Query[name], path.Child("query", name), vars)
		rendered.Query[name] = value
		firstErr = cmp.Or(firstErr, err)
	}
	if call.JSON != nil {
		value, err := renderJSON(*call.JSON, path.Child("json"), vars)
		firstErr = cmp.Or(firstErr, err)
		// As a text body, the JSON is stored byte for byte, and can be moved to the gateway if it is large.
		rendered.JSON = nil
		rendered.Body = string(value.Raw)
		rendered.Headers = withJSONContentType(rendered.Headers)
	}
	return rendered, firstErr
}

func renderJSON(value v1alpha1.Value, path *field.Path, vars expr.Vars) (v1alpha1.Value, error) {
	rendered, err := vars.RenderValue(value)
	if err != nil {
		return v1alpha1.Value{}, fmt.Errorf("%s: %w", path, err)
	}
	encoded, err := expr.ToJSON(rendered)
	if err != nil {
		return v1alpha1.Value{}, fmt.Errorf("%s: %w", path, err)
	}
	return encoded, nil
}

// withJSONContentType adds the Content-Type for JSON, unless the headers set one.
func withJSONContentType(headers []v1alpha1.Header) []v1alpha1.Header {
	isContentType := func(header v1alpha1.Header) bool { return strings.EqualFold(header.Name, "Content-Type") }
	if slices.ContainsFunc(headers, isContentType) {
		return headers
	}
	return append(slices.Clip(headers), v1alpha1.Header{Name: "Content-Type", Value: "application/json"})
}

// Headers returns the headers to send for a rendered call. A call in a TaskSet that a user wrote counts as rendered,
// and may still have `json`.
func Headers(call *v1alpha1.HTTP) []v1alpha1.Header {
	if call.JSON != nil {
		return withJSONContentType(call.Headers)
	}
	return call.Headers
}

// Body returns the body to send for a rendered call.
func Body(call *v1alpha1.HTTP) ([]byte, error) {
	switch {
	case call.JSON != nil:
		return call.JSON.Raw, nil
	case call.BodyBase64 != "":
		return decodeBase64(call.BodyBase64)
	}
	return []byte(call.Body), nil
}

// decodeBase64 ignores white space, so that the text may be a YAML block of several lines.
func decodeBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
}

// BuildURL parses address, and appends the `query` of a rendered call to it. The address is passed separately because
// it may come from a Secret.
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
			parameter := expr.PercentEscape(name) + "=" + expr.PercentEscape(text)
			parsed.RawQuery = strings.TrimPrefix(parsed.RawQuery+"&", "&") + parameter
		}
	}
	return parsed, nil
}

// queryValues returns the values to send for one name in `query`. A list repeats the name, and null leaves it out.
func queryValues(value ref.Val) []ref.Val {
	list, isList := value.(traits.Lister)
	if !isList {
		list = types.NewRefValList(types.DefaultTypeAdapter, []ref.Val{value})
	}
	var values []ref.Val
	for it := list.Iterator(); it.HasNext() == types.True; {
		if entry := it.Next(); entry != types.NullValue {
			values = append(values, entry)
		}
	}
	return values
}

var (
	// originPattern matches a URL's scheme and host.
	originPattern  = regexp.MustCompile(`^[^/]*//[^/?#]*`)
	invalidURLChar = regexp.MustCompile("[ \"<>\\\\^`{|}[:^ascii:]]")
)

// EscapeInvalidURLChars percent-escapes the characters, such as a space, that a URL may not have after its host. If
// net/url found one in the path, it would escape the whole path again, and turn a value's %2F back into a slash.
func EscapeInvalidURLChars(address string) string {
	origin := originPattern.FindString(address)
	return origin + invalidURLChar.ReplaceAllStringFunc(address[len(origin):], url.PathEscape)
}

// ForDelegate returns the HTTP call that hands work to a delegate, without its body.
func ForDelegate(delegate *v1alpha1.Delegate) *v1alpha1.HTTP {
	return &v1alpha1.HTTP{Method: http.MethodPost, URL: delegate.URL, Headers: withJSONContentType(delegate.Headers)}
}
