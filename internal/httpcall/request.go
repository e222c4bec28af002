// Package httpcall decides what request an `http` block stands for, and whether it may be repeated.
// It sends nothing: only the agent does.
package httpcall

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
)

// DefaultTimeout limits a call that sets no timeout.
const DefaultTimeout = 30 * time.Second

var idempotentMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete,
}

// Method returns the call's method, in upper case.
func Method(call *v1alpha1.HTTP) string { return strings.ToUpper(cmp.Or(call.Method, http.MethodGet)) }

// Idempotent reports whether a call may be sent again when nobody knows if it arrived.
func Idempotent(call *v1alpha1.HTTP) bool {
	return ptr.Deref(call.Idempotent, slices.Contains(idempotentMethods, Method(call)))
}

// OutcomeUnknown is the state of a call that may have taken effect, and may not be repeated.
func OutcomeUnknown(cause string) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonOutcomeUnknown, Message: cause +
		", so it is not known whether the call took effect; set http.idempotent if it is safe to send again"}
}

// Reads returns what the expressions that the agent evaluates read.
func Reads(call *v1alpha1.HTTP, outputs []v1alpha1.Output) expr.Reads {
	reads := expr.ConditionReads(call.SuccessCondition)
	for _, output := range outputs {
		reads = slices.Concat(reads, expr.ValueReads(output.Value), expr.ValueReads(output.Default))
	}
	return reads
}

// Walk visits each string of a request, with the rule that its final text must pass.
func Walk(call *v1alpha1.HTTP, path *field.Path, visit func(path *field.Path, text *string, rule func(string) error)) {
	visit(path.Child("method"), &call.Method, checkMethod)
	visit(path.Child("url"), &call.URL, checkURL)
	for i := range call.Headers {
		visit(path.Child("headers").Index(i).Child("name"), &call.Headers[i].Name, checkHeaderName)
		visit(path.Child("headers").Index(i).Child("value"), &call.Headers[i].Value, checkHeaderValue)
	}
	visit(path.Child("body"), &call.Body, func(string) error { return nil })
}

// Render returns the call with its request rendered. Its condition is left for the agent.
func Render(call *v1alpha1.HTTP, vars expr.Vars) (*v1alpha1.HTTP, error) {
	rendered := call.DeepCopy()
	var first error
	Walk(rendered, field.NewPath("http"), func(path *field.Path, text *string, rule func(string) error) {
		var guards []expr.Guard
		if text == &rendered.URL {
			guards = append(guards, expr.InURL)
		}
		var err error
		if *text, err = vars.Render(*text, guards...); err == nil {
			err = rule(*text)
		}
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", path, err)
		}
	})
	rendered.URL = EscapeStrays(rendered.URL)
	return rendered, first
}

var (
	origin = regexp.MustCompile(`^[^/]*//[^/?#]*`)
	stray  = regexp.MustCompile("[ \"<>\\\\^`{|}[:^ascii:]]")
)

// EscapeStrays percent-escapes the characters that no URL may hold after its host. Given one in a
// path, net/url would escape the whole path afresh, and turn a value's %2F back into a slash.
func EscapeStrays(address string) string {
	start := origin.FindString(address)
	return start + stray.ReplaceAllStringFunc(address[len(start):], url.PathEscape)
}

func checkMethod(method string) error {
	if method != "" && !httpguts.ValidHeaderFieldName(method) {
		return fmt.Errorf("%.40q is not an HTTP method: use one such as GET or POST", method)
	}
	return nil
}

func checkURL(text string) error {
	parsed, err := url.Parse(text)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("it is not a URL (%w): percent-escape what is not part of its syntax", cause.Err)
	}
	if parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("a URL starts with http:// or https:// and a host")
	}
	return nil
}

func checkHeaderName(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%.40q is not a header's name: use letters, digits and dashes", name)
	}
	return nil
}

func checkHeaderValue(value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return errors.New("a header cannot hold a line break or a control character: encode the value, or send it in the body")
	}
	return nil
}
