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

// Part is one piece of a Template. It is an expression if Expr is set, and otherwise literal text.
type Part struct {
	Text string
	Expr *Expr
}

// Template is a string split into literal text and expressions.
type Template []Part

// HasExpr reports whether text contains `${{`, and so has to be parsed as a template.
func HasExpr(text string) bool { return strings.Contains(text, opener) }

// ParseTemplate splits text into literal parts and expressions. `$${{` stands for a literal `${{`. If some
// expressions are invalid, it returns the valid parts together with the joined errors.
func ParseTemplate(text string) (Template, error) {
	var (
		parts   Template
		literal strings.Builder
		errs    []error
	)
	endLiteral := func() {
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
		endLiteral()
		if !found {
			return parts, errors.Join(errs...)
		}
		end := findExpressionEnd(after)
		if end < 0 {
			const advice = "end it with `}}`, or write `$${{` for a literal `${{`"
			errs = append(errs, fmt.Errorf("`%s` is never closed: %s", names.Truncate(opener+after, maxQuoted), advice))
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

// ParseCondition parses a field that holds exactly one expression, written with or without `${{ }}`.
func ParseCondition(text string) (*Expr, error) {
	text = strings.TrimSpace(text)
	hasBraces := false // A `${{` inside a string literal or a comment does not count.
	for i := 0; i < len(text) && !hasBraces; i = skipToken(text, i) {
		hasBraces = strings.HasPrefix(text[i:], opener)
	}
	if !hasBraces {
		return Parse(text)
	}
	template, err := ParseTemplate(text)
	if err != nil {
		return nil, err
	}
	if sole := template.SoleExpr(); sole != nil {
		return sole, nil
	}
	return nil, errors.New("a condition is one expression: put all of it inside one `${{ }}`, or leave the braces out")
}

// SoleExpr returns the template's expression if the template consists of exactly one, and otherwise nil.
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

// ReplaceExprs returns the template's text with each expression replaced by the result of placeholder. The
// expressions are numbered from 0.
func (t Template) ReplaceExprs(placeholder func(index int) string) string {
	var text strings.Builder
	index := 0
	for _, part := range t {
		text.WriteString(part.Text)
		if part.Expr != nil {
			text.WriteString(placeholder(index))
			index++
		}
	}
	return text.String()
}

// openReference matches a text that ends inside an unclosed `$(`, and captures the text from that `$(` on. It skips
// the escapes and the closed references before it, as the kubelet does.
var openReference = regexp.MustCompile(`^(?:[^$]|\$[^(]|\$\([^)]*\))*(\$\([^)]*)$`)

// EscapeForKubelet escapes each `$(` that is still open where an expression starts, as in `$(cat ${{ x }})`. Otherwise
// the kubelet would read the value as part of a variable's name, and would not undo the doubling of its dollar signs.
func (t Template) EscapeForKubelet() Template {
	escaped := slices.Clone(t)
	for i := range len(t) - 1 {
		if match := openReference.FindStringSubmatch(t[i].Text); match != nil {
			escaped[i].Text = strings.TrimSuffix(t[i].Text, match[1]) + DoubleDollars(match[1])
		}
	}
	return escaped
}

// findExpressionEnd returns the position of the `}}` that closes an expression, or -1. It skips the braces in string
// literals and map literals.
func findExpressionEnd(source string) int {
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

// commentPattern matches a CEL comment, which ends at the end of its line or at the `}}` of its expression.
var commentPattern = regexp.MustCompile(`^//(?:[^\n}]|\}[^\n}])*`)

// skipToken returns the position after the string literal or comment that starts at i. If none does, it returns i+1.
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
	isRaw := i > 0 && (source[i-1] == 'r' || source[i-1] == 'R')
	for j := i + len(quote); j < len(source); j++ {
		if strings.HasPrefix(source[j:], quote) {
			return j + len(quote)
		}
		if source[j] == '\\' && !isRaw {
			j++
		}
	}
	return len(source)
}

// stageSelector matches `stages.NAME` or `stages.?NAME`, and captures the name separately from what precedes it.
var stageSelector = regexp.MustCompile(`^(stages\s*\.\??\s*)(\w+(?:-+\w+)*)`)

// escapeStageNames puts backticks around the name in each `stages.NAME`, which is how CEL writes a field that has a
// dash in it. Nothing can be subtracted from a stage, so a dash there is never a minus sign.
func escapeStageNames(source string) string {
	var out strings.Builder
	for i := 0; i < len(source); {
		if source[i] == 's' && (i == 0 || !isPathCharacter(source[i-1])) {
			match := stageSelector.FindStringSubmatch(source[i:])
			// A name that is followed by a parenthesis is a method, as in stages.size().
			if match != nil && !strings.HasPrefix(source[i+len(match[0]):], "(") {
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

// isPathCharacter reports whether c can be part of a dotted name such as `item.stages`.
func isPathCharacter(c byte) bool {
	return c == '.' || c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// parseSoleExpr returns the expression of a text that consists of exactly one valid expression, and otherwise nil.
func parseSoleExpr(text string) *Expr {
	template, err := ParseTemplate(text)
	if err != nil {
		return nil
	}
	return template.SoleExpr()
}
