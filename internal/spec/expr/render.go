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

// Insertion is a value about to go into a string.
type Insertion struct {
	Expr  *Expr
	Value ref.Val
	// Text is the value as text.
	Text string
	// Before is the string so far.
	Before string
}

// A Guard returns the text to insert for a value, so that it stays data where it lands.
type Guard func(Insertion) (string, error)

// Render replaces each expression in text with its value, passed through the guards in order.
// The result is not scanned again.
func (v Vars) Render(text string, guards ...Guard) (string, error) {
	if !HasExpr(text) {
		return text, nil
	}
	template, err := ParseTemplate(text)
	if err != nil {
		return "", err
	}
	return v.render(template, guards)
}

// RenderForKubelet is Render for a string in which the kubelet expands `$(VAR)` and `$$`. Each
// value comes out of that expansion as it went in.
func (v Vars) RenderForKubelet(text string, guards ...Guard) (string, error) {
	template, err := ParseTemplate(text)
	if err != nil {
		return "", err
	}
	return v.render(template.EscapeForKubelet(), append(slices.Clip(guards), guardKubelet))
}

func (v Vars) render(template Template, guards []Guard) (text string, err error) {
	var out strings.Builder
	for _, part := range template {
		out.WriteString(part.Text)
		if part.Expr == nil {
			continue
		}
		insertion := Insertion{Expr: part.Expr, Before: out.String()}
		if insertion.Value, err = part.Expr.Eval(v); err != nil {
			return "", err
		}
		if insertion.Text, err = ToText(insertion.Value); err != nil {
			return "", fmt.Errorf("%s: %w", part.Expr, err)
		}
		for _, guard := range guards {
			if insertion.Text, err = guard(insertion); err != nil {
				return "", err
			}
		}
		if out.WriteString(insertion.Text); out.Len() > MaxValueSize {
			return "", ErrTooLarge
		}
	}
	return out.String(), nil
}

// EvalCondition evaluates a condition.
func (v Vars) EvalCondition(condition v1alpha1.Condition) (bool, error) {
	parsed, err := ParseCondition(string(condition))
	if err != nil {
		return false, err
	}
	return parsed.EvalBool(v)
}

// RenderValue renders the strings in a value. One that is exactly one expression keeps its type.
func (v Vars) RenderValue(value v1alpha1.Value) (ref.Val, error) {
	tree, err := FromValue(value)
	if err != nil {
		return nil, err
	}
	return v.RenderTree(tree)
}

// RenderTree is RenderValue for a value that has been read.
func (v Vars) RenderTree(tree ref.Val) (ref.Val, error) {
	return MapStrings(tree, "", func(_, text string) (ref.Val, error) {
		if template, err := ParseTemplate(text); err == nil && template.SoleExpr() != nil {
			return template.SoleExpr().Eval(v)
		}
		rendered, err := v.Render(text)
		return types.String(rendered), err
	})
}

// RenderAs renders a value and fits it to a declared type.
func (v Vars) RenderAs(value v1alpha1.Value, declared v1alpha1.ValueType) (ref.Val, error) {
	rendered, err := v.RenderValue(value)
	if err != nil {
		return nil, err
	}
	return Coerce(rendered, declared)
}

// RenderDuration renders a length of time. It is fallback if the field is not set.
func (v Vars) RenderDuration(duration v1alpha1.Duration, fallback time.Duration) (time.Duration, error) {
	if duration == "" {
		return fallback, nil
	}
	text, err := v.Render(string(duration))
	if err != nil {
		return 0, err
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return 0, fmt.Errorf("%q is not a length of time: write a number with a unit, such as 500ms, 90s or 1h30m", names.Truncate(text, maxQuoted))
	}
	return parsed, nil
}

// RenderTimeout renders a `timeout`, which cannot be zero. It is fallback if the field is not set.
func (v Vars) RenderTimeout(timeout v1alpha1.Duration, fallback time.Duration) (time.Duration, error) {
	length, err := v.RenderDuration(timeout, fallback)
	if err == nil && length == 0 && timeout != "" {
		err = fmt.Errorf("%s gives zero, but a timeout must be longer", timeout)
	}
	if err != nil {
		return 0, fmt.Errorf("timeout: %w", err)
	}
	return length, nil
}

// RenderCount renders a whole number of at least so much. It is fallback if the field is not set.
func (v Vars) RenderCount(count *intstr.IntOrString, least, fallback int32) (int32, error) {
	if count == nil {
		return fallback, nil
	}
	text, err := v.Render(count.String())
	if err != nil {
		return 0, err
	}
	return ParseCount(text, least)
}

// ParseCount reads a whole number of at least so much.
func ParseCount(text string, least int32) (int32, error) {
	number, err := strconv.ParseInt(text, 10, 32)
	if err != nil || int32(number) < least {
		return 0, fmt.Errorf("%.40q is not a count: use a whole number, %d or more", text, least)
	}
	return int32(number), nil
}

// MapStrings replaces each string in a value, keys aside. It tells replace where the string is,
// by extending path, as in `.items[2].name`.
func MapStrings(value ref.Val, path string, replace func(path, text string) (ref.Val, error)) (result ref.Val, err error) {
	switch v := value.(type) {
	case types.String:
		return replace(path, string(v))
	case traits.Lister:
		items := make([]ref.Val, length(v))
		for i := range items {
			if items[i], err = MapStrings(v.Get(types.Int(i)), fmt.Sprintf("%s[%d]", path, i), replace); err != nil {
				return nil, err
			}
		}
		return newList(items), nil
	case sortedMap:
		fields := Vars{}
		for _, key := range v.keys {
			name := string(key.(types.String))
			if fields[name], err = MapStrings(v.Get(key), path+"."+names.Truncate(name, maxQuoted), replace); err != nil {
				return nil, err
			}
		}
		return newSortedMap(fields), nil
	}
	return value, nil
}

// IsSafeInCode reports whether values of a type cannot change the meaning of code around them.
func IsSafeInCode(typ v1alpha1.ValueType) bool {
	return typ == v1alpha1.TypeInteger || typ == v1alpha1.TypeNumber || typ == v1alpha1.TypeBoolean
}

// GuardCode guards a script. Admission has checked the types; this holds even if it was bypassed.
func GuardCode(in Insertion) (string, error) {
	if in.Expr.OuterFunction == FuncQuote || in.Expr.OuterFunction == FuncRaw || IsSafeInCode(TypeOf(in.Value)) {
		return in.Text, nil
	}
	return "", fmt.Errorf("%s gives %s, which would become code: pass it through env", in.Expr, Describe(in.Value))
}

// guardKubelet is the guard that RenderForKubelet adds.
func guardKubelet(in Insertion) (string, error) { return DoubleDollars(in.Text), nil }

// DoubleDollars returns the string that the kubelet's expansion turns back into text.
func DoubleDollars(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// GuardURL guards a URL: a value may supply its start, but after that it stays within its own part.
func GuardURL(in Insertion) (string, error) {
	_, afterScheme, hasScheme := strings.Cut(in.Before, "://")
	switch {
	case in.Expr.OuterFunction == FuncRaw || !hasScheme:
		return in.Text, nil
	case !strings.ContainsAny(afterScheme, "/?#"):
		if strings.ContainsAny(in.Text, `/?#@\`) {
			return "", fmt.Errorf("%s gives %s, which is more than a host: wrap it in raw() if that is meant", in.Expr, Describe(in.Value))
		}
		return in.Text, nil
	case !strings.ContainsAny(afterScheme, "?#") && afterScheme[strings.LastIndex(afterScheme, "/")+1:]+in.Text == "..":
		return "", fmt.Errorf("%s gives %q, which would climb out of the URL's path: wrap it in raw() if that is meant", in.Expr, in.Text)
	case in.Expr.OuterFunction == FuncURLEscape:
		return in.Text, nil
	}
	return PercentEscape(in.Text), nil
}

// PercentEscape keeps text within one part of a URL.
func PercentEscape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
