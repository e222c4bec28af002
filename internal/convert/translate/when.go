package translate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/spec/expr"
)

var (
	// whenToken matches one token: a quoted string, a word, or an operator.
	whenToken = regexp.MustCompile(`^\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"` +
		`|[\pL\pN_.]+` +
		`|==|!=|<=|>=|=~|!~|&&|\|\||[-+*/%<>!(),?:])`)
	escape = regexp.MustCompile(`\\(.)`)
	// whenLevels lists the binary operators of `when`, from the ones that bind least tightly.
	whenLevels = [][]string{
		{"||"},
		{"&&"},
		{"==", "!=", "<", "<=", ">", ">=", "=~", "!~", "in", "IN"},
		{"+", "-"},
		{"*", "/", "%"},
	}
)

// When translates a `when`. Argo pastes its tags in, and reads the result with govaluate, in which
// a word without quotes is a string.
func When(text string, scope Scope) (Value, error) {
	masked, err := Mask(text, scope)
	if err != nil {
		return Value{}, err
	}
	p := whenParser{masked: masked}
	for rest := strings.TrimSpace(masked.Text); rest != ""; {
		match := whenToken.FindStringSubmatch(rest)
		if match == nil {
			return Value{}, fmt.Errorf("not a valid condition, from %.20q on: quote text that is not one word",
				strings.TrimSpace(rest))
		}
		p.tokens = append(p.tokens, match[1])
		rest = rest[len(match[0]):]
	}
	if len(p.tokens) == 0 {
		return Boolean(true), nil
	}
	if len(p.tokens) > expr.MaxSourceLength/8 {
		return Value{}, ErrTooLong
	}
	condition := p.choice()
	if p.err == nil && len(p.tokens) > 0 {
		p.unexpected()
	}
	if condition.isUnquoted {
		scope.WarnOfDifference(
			"the value must be true or false: Argo would also evaluate a whole condition that it holds")
	}
	return condition.Bool(), p.err
}

// whenParser is a recursive descent parser for govaluate's syntax. It keeps the first error.
type whenParser struct {
	masked Masked
	tokens []string
	err    error
}

// accept consumes and returns the next token if it is one of the choices. Otherwise it returns "".
func (p *whenParser) accept(choices ...string) string {
	if p.err != nil || len(p.tokens) == 0 || !slices.Contains(choices, p.tokens[0]) {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *whenParser) expect(token string) {
	if p.accept(token) == "" {
		p.unexpected()
	}
}

func (p *whenParser) unexpected() {
	switch {
	case p.err != nil:
	case len(p.tokens) == 0:
		p.err = errors.New("not a valid condition: it ends too soon")
	default:
		p.err = fmt.Errorf("not a valid condition: %.40s is out of place", p.masked.Fill(p.tokens[0]).Template())
	}
}

// choice parses a whole expression, which may be `a ? b : c`.
func (p *whenParser) choice() Value {
	condition := p.level(0)
	if p.accept("?") == "" {
		return condition
	}
	then := p.choice()
	p.expect(":")
	return IfElse(condition.Bool(), then, p.choice())
}

// level parses the operators of whenLevels[level], and all that bind more tightly.
func (p *whenParser) level(level int) Value {
	if level == len(whenLevels) {
		return p.operand()
	}
	left := p.level(level + 1)
	for {
		switch operator := p.accept(whenLevels[level]...); operator {
		case "":
			return left
		case "in", "IN":
			left = equalsAny(left, p.list())
		default:
			left = applyWhen(left, operator, p.level(level+1))
			if len(left.Code) > expr.MaxSourceLength {
				p.err = ErrTooLong
			}
		}
	}
}

func applyWhen(left Value, operator string, right Value) Value {
	switch operator {
	case "||":
		return Or(left.Bool(), right.Bool())
	case "&&":
		return And(left.Bool(), right.Bool())
	case "=~":
		return Code(Bool, "%s.matches(%v)", left.Text(), right.Text())
	case "!~":
		return Not(applyWhen(left, "=~", right))
	case "+", "-", "*", "/", "%":
		return Arithmetic(left, operator, right)
	}
	return Compare(left, operator, right)
}

func (p *whenParser) list() []Value {
	p.expect("(")
	entries := []Value{p.choice()}
	for p.accept(",") != "" {
		entries = append(entries, p.choice())
	}
	p.expect(")")
	return entries
}

func (p *whenParser) operand() Value {
	switch p.accept("!", "-", "(") {
	case "!":
		return Not(p.operand().Bool())
	case "-":
		return negative(p.operand())
	case "(":
		inner := p.choice()
		p.expect(")")
		return inner
	}
	if p.err != nil || len(p.tokens) == 0 || strings.ContainsAny(p.tokens[0][:1], "=!<>&|+*/%),?:") {
		p.unexpected()
		return Literal("")
	}
	token := p.accept(p.tokens[0])
	if token[0] == '\'' || token[0] == '"' {
		return p.masked.Fill(escape.ReplaceAllString(token[1:len(token)-1], "$1"))
	}
	return p.masked.Fill(token).asUnquoted()
}
