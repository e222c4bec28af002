package expr

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// Insertion describes a value that is about to be inserted into a string.
type Insertion struct {
	// Expr is the expression that gave the value.
	Expr  *Expr
	Value ref.Val
	// Text is the value as text, with the changes of any earlier guards.
	Text string
	// Before is the part of the string that has been rendered so far.
	Before string
}

// A Guard keeps a value from changing the meaning of the text around it, such as a script or a URL. It returns the
// text to insert, escaped if necessary, or an error if the value cannot be made safe.
type Guard func(Insertion) (string, error)

// Render replaces each expression in text with its value, after passing the value through the guards in order.
// A value that itself contains `${{` is not rendered again.
func (v Vars) Render(text string, guards ...Guard) (string, error) {
	if !HasExpr(text) {
		return text, nil
	}
	template, err := ParseTemplate(text)
	if err != nil {
		return "", err
	}
	return v.renderTemplate(template, guards)
}

// RenderForKubelet is Render for a string in which the kubelet expands `$(VAR)` and `$$`, such as an argument.
// It escapes each value, so that the process receives the value unchanged.
func (v Vars) RenderForKubelet(text string, guards ...Guard) (string, error) {
	template, err := ParseTemplate(text)
	if err != nil {
		return "", err
	}
	return v.renderTemplate(template.EscapeForKubelet(), append(slices.Clip(guards), guardKubelet))
}

func (v Vars) renderTemplate(template Template, guards []Guard) (string, error) {
	var out strings.Builder
	for _, part := range template {
		out.WriteString(part.Text)
		if part.Expr == nil {
			continue
		}
		value, err := part.Expr.Eval(v)
		if err != nil {
			return "", err
		}
		text, err := ToText(value)
		if err != nil {
			return "", fmt.Errorf("%s: %w", part.Expr, err)
		}
		for _, guard := range guards {
			text, err = guard(Insertion{Expr: part.Expr, Value: value, Text: text, Before: out.String()})
			if err != nil {
				return "", err
			}
		}
		out.WriteString(text)
		if out.Len() > MaxValueSize {
			return "", ErrTooLarge
		}
	}
	return out.String(), nil
}

// EvalCondition parses and evaluates a condition, such as a `when`.
func (v Vars) EvalCondition(condition v1alpha1.Condition) (bool, error) {
	parsed, err := ParseCondition(string(condition))
	if err != nil {
		return false, err
	}
	return parsed.EvalBool(v)
}

// RenderValue renders every string in a JSON value. A string that consists of exactly one expression is replaced by
// the expression's result, whatever its type.
func (v Vars) RenderValue(value v1alpha1.Value) (ref.Val, error) {
	tree, err := FromValue(value)
	if err != nil {
		return nil, err
	}
	return v.RenderTree(tree)
}

// RenderTree is RenderValue for a value that has been parsed already.
func (v Vars) RenderTree(tree ref.Val) (ref.Val, error) {
	return MapStrings(tree, "", func(_, text string) (ref.Val, error) {
		if sole := parseSoleExpr(text); sole != nil {
			return sole.Eval(v)
		}
		rendered, err := v.Render(text)
		return types.String(rendered), err
	})
}

// RenderAs renders a value and coerces the result to a declared type.
func (v Vars) RenderAs(value v1alpha1.Value, declared v1alpha1.ValueType) (ref.Val, error) {
	rendered, err := v.RenderValue(value)
	if err != nil {
		return nil, err
	}
	return Coerce(rendered, declared)
}

// RenderDuration renders a field that holds a length of time. It returns fallback if the field is not set.
func (v Vars) RenderDuration(duration v1alpha1.Duration, fallback time.Duration) (time.Duration, error) {
	if duration == "" {
		return fallback, nil
	}
	text, err := v.Render(string(duration))
	if err != nil {
		return 0, err
	}
	parsed, err := v1alpha1.Duration(text).Parse()
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("%q is not a length of time: write a number with a unit, such as 500ms, 90s, 1h30m or 7d",
			names.Truncate(text, maxQuoted))
	}
	return parsed, nil
}

// RenderTimeout renders a `timeout` field, which must not be zero. It returns fallback if the field is not set.
func (v Vars) RenderTimeout(timeout v1alpha1.Duration, fallback time.Duration) (time.Duration, error) {
	duration, err := v.RenderDuration(timeout, fallback)
	if err != nil {
		return 0, fmt.Errorf("timeout: %w", err)
	}
	if duration == 0 && timeout != "" {
		return 0, fmt.Errorf("timeout: %s gives zero, but a timeout must be longer", timeout)
	}
	return duration, nil
}

// RenderCount renders a field that holds a whole number, which must be at least minimum. It returns fallback if the
// field is not set.
func (v Vars) RenderCount(count *intstr.IntOrString, minimum, fallback int32) (int32, error) {
	if count == nil {
		return fallback, nil
	}
	text, err := v.Render(count.String())
	if err != nil {
		return 0, err
	}
	return ParseCount(text, minimum)
}

// ParseCount parses a whole number, which must be at least minimum.
func ParseCount(text string, minimum int32) (int32, error) {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int32(number) < minimum {
		return 0, fmt.Errorf("%.40q is not a count: use a whole number, %d or more", text, minimum)
	}
	return int32(number), nil
}

// MapStrings returns a copy of a value in which each string, other than a map's key, is replaced by the result of
// replace. It passes replace the position of the string, which is path followed by a suffix such as `.items[2].name`.
func MapStrings(value ref.Val, path string, replace func(path, text string) (ref.Val, error)) (ref.Val, error) {
	switch v := value.(type) {
	case types.String:
		return replace(path, string(v))
	case traits.Lister:
		items := make([]ref.Val, length(v))
		for i := range items {
			item, err := MapStrings(v.Get(types.Int(i)), fmt.Sprintf("%s[%d]", path, i), replace)
			if err != nil {
				return nil, err
			}
			items[i] = item
		}
		return newList(items), nil
	case sortedMap:
		fields := Vars{}
		for _, key := range v.keys {
			name := string(key.(types.String))
			field, err := MapStrings(v.Get(key), path+"."+names.Truncate(name, maxQuoted), replace)
			if err != nil {
				return nil, err
			}
			fields[name] = field
		}
		return newSortedMap(fields), nil
	}
	return value, nil
}

// VisitStrings calls visit for each string that MapStrings would replace. The path is empty if value is the string.
func VisitStrings(value ref.Val, visit func(path, text string)) {
	_, _ = MapStrings(value, "", func(path, text string) (ref.Val, error) { // The callback never fails.
		visit(path, text)
		return types.String(text), nil
	})
}

// IsSafeInCode reports whether every value of a type can be inserted into code without changing its meaning.
func IsSafeInCode(typ v1alpha1.ValueType) bool {
	return typ == v1alpha1.TypeInteger || typ == v1alpha1.TypeNumber || typ == v1alpha1.TypeBoolean
}

// GuardCode is the Guard for a script. It accepts a number, a boolean, or the result of quote() or raw(). Admission
// checks the same rule, and this guard enforces it for an object that has bypassed admission.
func GuardCode(in Insertion) (string, error) {
	if in.Expr.OuterFunction == FuncQuote || in.Expr.OuterFunction == FuncRaw || IsSafeInCode(TypeOf(in.Value)) {
		return in.Text, nil
	}
	return "", fmt.Errorf("%s gives %s, which would become code: pass it through env", in.Expr, Describe(in.Value))
}

// guardKubelet is the Guard that RenderForKubelet adds.
func guardKubelet(in Insertion) (string, error) { return DoubleDollars(in.Text), nil }

// DoubleDollars escapes text for the kubelet, whose expansion turns each `$$` back into `$`.
func DoubleDollars(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// GuardURL is the Guard for a URL. A value that comes before the `://` may supply the whole start of the URL. A later
// value must stay inside its own part: the host, one segment of the path, or one parameter of the query.
func GuardURL(in Insertion) (string, error) {
	const useRaw = "wrap it in raw() if that is meant"
	_, afterScheme, hasScheme := strings.Cut(in.Before, "://")
	if in.Expr.OuterFunction == FuncRaw || !hasScheme {
		return in.Text, nil
	}
	inHost := !strings.ContainsAny(afterScheme, "/?#")
	inPath := !inHost && !strings.ContainsAny(afterScheme, "?#")
	segmentSoFar := afterScheme[strings.LastIndex(afterScheme, "/")+1:]
	switch {
	case inHost && strings.ContainsAny(in.Text, `/?#@\`):
		return "", fmt.Errorf("%s gives %s, which is more than a host: %s", in.Expr, Describe(in.Value), useRaw)
	case inPath && segmentSoFar+in.Text == "..":
		return "", fmt.Errorf("%s gives %q, which would climb out of the URL's path: %s", in.Expr, in.Text, useRaw)
	case inHost || in.Expr.OuterFunction == FuncURLEscape:
		return in.Text, nil
	}
	return PercentEscape(in.Text), nil
}

// PercentEscape escapes text for use as one segment of a URL's path, or as a name or a value in its query.
func PercentEscape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
