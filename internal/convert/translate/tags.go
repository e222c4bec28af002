package translate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrNotArgoVariable is what a Scope returns for a name that Argo does not define. Argo leaves such a tag as text.
var ErrNotArgoVariable = errors.New("it is not one of Argo's variables")

// Tags translates text that may hold the tags `{{variable}}` and `{{=expression}}`.
func Tags(text string, scope Scope) (Value, error) {
	masked, err := Mask(text, scope)
	return masked.Fill(masked.Text), err
}

// Masked is text in which a placeholder replaces each tag, so that a YAML or expression parser can read it.
// Fill turns any part of the text back into a value.
type Masked struct {
	Text   string
	values []Value
}

// placeholder matches a placeholder, such as zq0tag7qz. It is one plain word in YAML, in an expression and in a label.
var placeholder = regexp.MustCompile(`zq(\d+)tag7qz`)

// Mask translates the tags in a text, and replaces each by a placeholder.
func Mask(text string, scope Scope) (Masked, error) {
	var (
		masked Masked
		out    strings.Builder
		errs   []error
	)
	addPlaceholder := func(value Value) string {
		masked.values = append(masked.values, value)
		return fmt.Sprintf("zq%dtag7qz", len(masked.values)-1)
	}
	// Text that happens to look like a placeholder gets a placeholder of its own, and so stays text.
	keep := func(text string) {
		out.WriteString(ReplacePlaceholders(text, func(word string) string { return addPlaceholder(Literal(word)) }))
	}
	for {
		start := strings.Index(text, "{{")
		length := strings.Index(text[max(start, 0):], "}}")
		if start < 0 || length < 0 {
			keep(text)
			masked.Text = out.String()
			return masked, errors.Join(errs...)
		}
		if !strings.HasPrefix(text[start+2:], "=") {
			// In text such as {{{name}}}, the tag begins at the last pair of opening braces.
			inner := strings.LastIndex(text[start:start+length], "{{")
			start, length = start+inner, length-inner
		}
		tag := text[start : start+length+2]
		keep(text[:start])
		text = text[start+len(tag):]
		switch value, err := readTag(tag[2:len(tag)-2], scope); {
		case errors.Is(err, ErrNotArgoVariable):
			keep(tag)
		case err != nil:
			errs = append(errs, fmt.Errorf("%.80s: %w", strings.Join(strings.Fields(tag), " "), err))
			out.WriteString(addPlaceholder(Name(String, "''")))
		default:
			out.WriteString(addPlaceholder(value))
		}
	}
}

func readTag(content string, scope Scope) (Value, error) {
	if code, isExpression := strings.CutPrefix(content, "="); isExpression {
		return Expression(code, scope)
	}
	return scope.Variable(strings.Split(strings.TrimSpace(content), "."))
}

// ReplacePlaceholders replaces each placeholder in a text.
func ReplacePlaceholders(text string, with func(word string) string) string {
	return placeholder.ReplaceAllStringFunc(text, with)
}

// HasTags reports whether a part of the masked text holds a placeholder.
func (Masked) HasTags(part string) bool { return placeholder.MatchString(part) }

// IsTag reports whether a part of the masked text is exactly one placeholder.
func (Masked) IsTag(part string) bool { return part != "" && placeholder.FindString(part) == part }

// Fill returns the string that a part of the masked text stands for.
func (m Masked) Fill(part string) Value {
	var pieces []Value
	from := 0
	for _, match := range placeholder.FindAllStringSubmatchIndex(part, -1) {
		if index, err := strconv.Atoi(part[match[2]:match[3]]); err == nil && index < len(m.values) {
			pieces = append(pieces, Literal(part[from:match[0]]), m.values[index])
			from = match[1]
		}
	}
	return Concat(append(pieces, Literal(part[from:]))...)
}

// Template writes the value as a Windlass string with `${{ }}` in it, for a field that holds text.
func (v Value) Template() string { return v.template(false) }

// RawTemplate is Template for a script or a URL. It wraps each value in raw(), so that it is pasted as in Argo.
func (v Value) RawTemplate() string { return v.template(true) }

// Typed writes a value as a string that is one expression, and so keeps its type.
func (v Value) Typed() string { return "${{ " + v.Code + " }}" }

// Argument is Template for a field such as `with`, in which a lone expression keeps its type.
// It converts the value to a string, because all of Argo's parameters are strings.
func (v Value) Argument() string {
	v = v.Text()
	if v.literal == nil && v.pieces == nil {
		return v.Typed()
	}
	return v.Template()
}

// HasRuntimeText reports whether any part of the value is text that is known only in a run.
func (v Value) HasRuntimeText() bool { return strings.Contains(v.RawTemplate(), "${{ raw(") }

func (v Value) template(pasted bool) string {
	pieces := v.pieces
	if pieces == nil {
		pieces = []Value{v}
	}
	var out strings.Builder
	dollars := ""
	for i, piece := range pieces {
		if text, known := piece.Constant(); known {
			// A dollar before `${{` would escape it, so trailing dollars move into the expression that follows.
			if kept := strings.TrimRight(text, "$"); i < len(pieces)-1 {
				text, dollars = kept, text[len(kept):]
			}
			out.WriteString(strings.ReplaceAll(text, "${{", "$${{"))
			continue
		}
		piece = piece.Origin()
		if dollars != "" {
			piece = Concat(Literal(dollars), piece)
			dollars = ""
		}
		if pasted && !piece.isNumber() && piece.Type != Bool {
			piece = Code(String, "raw(%v)", piece)
		}
		out.WriteString(piece.Typed())
	}
	return out.String()
}

// URL is RawTemplate for a URL. A value at the start needs no raw(), because Windlass does not escape it.
func (v Value) URL() string {
	if v.pieces == nil {
		return v.Template()
	}
	if v.pieces[0].literal != nil {
		return v.RawTemplate()
	}
	return v.pieces[0].Template() + Concat(v.pieces[1:]...).RawTemplate()
}
