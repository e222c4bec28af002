package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/kube/names"
)

const (
	opener = "${{"
	closer = "}}"
)

// Part is a piece of a Template: an expression if Expr is set, else literal text.
type Part struct {
	Text string
	Expr *Expr
}

// Template is a string split into literal text and expressions.
type Template []Part

// HasExpr reports whether text needs to be parsed as a template at all.
func HasExpr(text string) bool { return strings.Contains(text, opener) }

// ParseTemplate splits text at each `${{ }}`. `$${{` is a literal `${{`.
func ParseTemplate(text string) (Template, error) {
	var (
		parts   Template
		literal strings.Builder
		errs    []error
	)
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, Part{Text: literal.String()})
			literal.Reset()
		}
	}
	for {
		before, after, found := strings.Cut(text, opener)
		if escaped, ok := strings.CutSuffix(before, "$"); ok && found {
			literal.WriteString(escaped + opener)
			text = after
			continue
		}
		literal.WriteString(before)
		flush()
		if !found {
			return parts, errors.Join(errs...)
		}
		end := expressionEnd(after)
		if end < 0 {
			errs = append(errs, fmt.Errorf("`%s` is never closed: end it with `}}`, or write `$${{` for a literal `${{`",
				names.Truncate(opener+after, maxQuoted)))
			return parts, errors.Join(errs...)
		}
		if parsed, err := Parse(after[:end]); err != nil {
			errs = append(errs, err)
		} else {
			parts = append(parts, Part{Expr: parsed})
		}
		text = after[end+len(closer):]
	}
}

// ParseCondition parses one expression, written with or without the braces.
func ParseCondition(text string) (*Expr, error) {
	text = strings.TrimSpace(text)
	wrapped := false
	for i := 0; i < len(text) && !wrapped; i = skipToken(text, i) {
		wrapped = strings.HasPrefix(text[i:], opener)
	}
	if !wrapped {
		return Parse(text)
	}
	template, err := ParseTemplate(text)
	if err != nil {
		return nil, err
	}
	if only := template.SoleExpr(); only != nil {
		return only, nil
	}
	return nil, errors.New("a condition is one expression: put all of it inside one `${{ }}`, or leave the braces out")
}

// SoleExpr returns the template's expression if it is exactly one expression.
func (t Template) SoleExpr() *Expr {
	if len(t) == 1 {
		return t[0].Expr
	}
	return nil
}

// Exprs returns the template's expressions, in order.
func (t Template) Exprs() []*Expr {
	var exprs []*Expr
	for _, part := range t {
		if part.Expr != nil {
			exprs = append(exprs, part.Expr)
		}
	}
	return exprs
}

// ReplaceExprs returns the template's text with a stand-in for each expression, numbered from 0.
func (t Template) ReplaceExprs(standIn func(index int) string) string {
	var text strings.Builder
	index := 0
	for _, part := range t {
		text.WriteString(part.Text)
		if part.Expr != nil {
			text.WriteString(standIn(index))
			index++
		}
	}
	return text.String()
}

// openReference matches up to a `$(` that is not closed, passing over what the kubelet reads before it.
var openReference = regexp.MustCompile(`^(?:[^$]|\$[^(]|\$\([^)]*\))*(\$\([^)]*)$`)

// EscapeForKubelet escapes each `$(` that is still open where an expression stands, as in `$(cat ${{ x }})`.
// The kubelet would take the value for part of a variable's name, and leave its doubled dollars doubled.
func (t Template) EscapeForKubelet() Template {
	escaped := slices.Clone(t)
	for i := range len(t) - 1 {
		if match := openReference.FindStringSubmatch(t[i].Text); match != nil {
			escaped[i].Text = strings.TrimSuffix(t[i].Text, match[1]) + DoubleDollars(match[1])
		}
	}
	return escaped
}

// expressionEnd finds the `}}` that closes an expression, past those in strings and map literals.
func expressionEnd(source string) int {
	depth := 0
	for i := 0; i < len(source); i = skipToken(source, i) {
		switch {
		case depth == 0 && strings.HasPrefix(source[i:], closer):
			return i
		case source[i] == '{':
			depth++
		case source[i] == '}' && depth > 0:
			depth--
		}
	}
	return -1
}

// commentPattern runs to the end of its line, or of its expression.
var commentPattern = regexp.MustCompile(`^//(?:[^\n}]|\}[^\n}])*`)

// skipToken returns the position after the CEL string literal or comment that starts at i, or else i+1.
func skipToken(source string, i int) int {
	if strings.HasPrefix(source[i:], "//") {
		return i + len(commentPattern.FindString(source[i:]))
	}
	if source[i] != '"' && source[i] != '\'' {
		return i + 1
	}
	quote := source[i : i+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[i:], triple) {
		quote = triple
	}
	raw := i > 0 && (source[i-1] == 'r' || source[i-1] == 'R')
	for j := i + len(quote); j < len(source); j++ {
		if strings.HasPrefix(source[j:], quote) {
			return j + len(quote)
		}
		if source[j] == '\\' && !raw {
			j++
		}
	}
	return len(source)
}

var stageSelector = regexp.MustCompile(`^(stages\s*\.\??\s*)(\w+(?:-+\w+)*)`)

// escapeStageNames puts the name in each `stages.NAME` between backticks, which is how CEL spells
// a field with a dash. A stage cannot be subtracted from, so the dash is never a minus.
func escapeStageNames(source string) string {
	var out strings.Builder
	for i := 0; i < len(source); {
		if source[i] == 's' && (i == 0 || !continuesName(source[i-1])) {
			if match := stageSelector.FindStringSubmatch(source[i:]); match != nil && !strings.HasPrefix(source[i+len(match[0]):], "(") {
				out.WriteString(match[1] + "`" + match[2] + "`")
				i += len(match[0])
				continue
			}
		}
		next := skipToken(source, i)
		out.WriteString(source[i:next])
		i = next
	}
	return out.String()
}

func continuesName(c byte) bool {
	return c == '.' || c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}
