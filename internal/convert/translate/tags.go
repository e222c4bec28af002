package translate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// ErrNotArgoVariable is a Scope's answer for a name that is not Argo's. Argo leaves such a tag as it is.
var ErrNotArgoVariable = errors.New("it is not one of Argo's variables")

// Tags reads text in which `{{variable}}` and `{{=expression}}` may stand.
func Tags(text string, scope Scope) (Value, error) {
	masked, err := Mask(text, scope)
	return masked.Fill(masked.Text), err
}

// Masked is text in which a word stands for each tag, so that it can be parsed.
type Masked struct {
	Text   string
	values []Value
}

// placeholder is a word in YAML, in an expression and in a label.
var placeholder = regexp.MustCompile(`zq(\d+)tag7qz`)

// Mask translates the tags of a text.
func Mask(text string, scope Scope) (Masked, error) {
	var (
		masked Masked
		out    strings.Builder
		errs   []error
	)
	put := func(value Value) string {
		masked.values = append(masked.values, value)
		return fmt.Sprintf("zq%dtag7qz", len(masked.values)-1)
	}
	keep := func(text string) {
		out.WriteString(placeholder.ReplaceAllStringFunc(text, func(word string) string { return put(Literal(word)) }))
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
			out.WriteString(put(Name(String, "''")))
		default:
			out.WriteString(put(value))
		}
	}
}

func readTag(content string, scope Scope) (Value, error) {
	if code, isExpression := strings.CutPrefix(content, "="); isExpression {
		return Expression(code, scope)
	}
	return scope.Variable(strings.Split(strings.TrimSpace(content), "."))
}

// ReplacePlaceholders replaces each word that stands for a tag.
func ReplacePlaceholders(text string, with func(word string) string) string {
	return placeholder.ReplaceAllStringFunc(text, with)
}

// HasTags reports whether a part of the text stands for any.
func (Masked) HasTags(part string) bool { return placeholder.MatchString(part) }

// IsTag reports whether a part of the text stands for one tag, and nothing else.
func (Masked) IsTag(part string) bool { return part != "" && placeholder.FindString(part) == part }

// Fill gives the string that a part of the text stands for.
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

// Template writes a value as one of Windlass's strings, which gives text.
func (v Value) Template() string { return v.template(false) }

// RawTemplate is Template for a script or a URL, where each value goes in as it is, as in Argo.
func (v Value) RawTemplate() string { return v.template(true) }

// Typed writes a value as a string that is one expression, and so keeps its type.
func (v Value) Typed() string { return "${{ " + v.Code + " }}" }

// Argument is Template for a place where one expression keeps its type, and text is wanted.
func (v Value) Argument() string {
	if v = v.Text(); v.literal == nil && v.pieces == nil {
		return v.Typed()
	}
	return v.Template()
}

// HasRuntimeText reports whether any part of the value is text that only a run knows.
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
			// A dollar before an expression would make an escape of it.
			if kept := strings.TrimRight(text, "$"); i < len(pieces)-1 {
				text, dollars = kept, text[len(kept):]
			}
			out.WriteString(strings.ReplaceAll(text, "${{", "$${{"))
			continue
		}
		if piece = piece.Origin(); dollars != "" {
			piece, dollars = Concat(Literal(dollars), piece), ""
		}
		if pasted && !piece.isNumber() && piece.Type != Bool {
			piece = Code(String, "raw(%v)", piece)
		}
		out.WriteString(piece.Typed())
	}
	return out.String()
}

// URL is Pasted, but leaves a value at the start as it is, since Windlass does not escape that.
func (v Value) URL() string {
	if v.pieces == nil {
		return v.Template()
	}
	if v.pieces[0].literal != nil {
		return v.RawTemplate()
	}
	return v.pieces[0].Template() + Concat(v.pieces[1:]...).RawTemplate()
}
