// Package translate translates Argo's expression languages to CEL, for package convert. The languages are `{{ }}`
// tags, expr-lang expressions, `when`, `depends`, JSONPath, jq paths and the conditions of a resource template.
//
// A Value is CEL source code together with what is known about it before a run. Start reading at value.go.
package translate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Type is the type of a Value, as far as it is known before a run.
type Type int

// The types. Any means that the type is not known.
const (
	Any Type = iota
	String
	Int
	Float
	Bool
	List
	Map
	Time
	Duration
	Null
	Artifact
)

// The precedence levels of CEL's operators, from the one that binds most tightly.
const (
	primary = iota
	unary
	product
	sum
	relation
	conjunction
	disjunction
	choice
)

// Value is a CEL expression.
type Value struct {
	Code string
	Type Type
	// Optional is the expression in CEL's optional form, such as a.?b. It is set if the value can be absent.
	Optional string
	// MayHaveSpaces is true for text that a program wrote. It is trimmed before it is read as a number or a boolean.
	MayHaveSpaces bool

	// precedence is that of the expression's outermost operator.
	precedence int
	// literal is the text of the value, if the value is a constant.
	literal *string
	// origin is the original value, if this one is its conversion to a string.
	origin *Value
	// isUnquoted is true for text that Argo pastes into an expression without quotes.
	// Argo then reads it as whatever it looks like: a number, a boolean or a word.
	isUnquoted bool
	// pieces holds the strings that the value is the concatenation of, if it is one.
	pieces []Value
}

// Scope says what Argo's variables mean in the part of a workflow that is being translated.
type Scope interface {
	// Variable resolves a name such as `inputs.parameters.x`, split at its dots.
	// It returns ErrNotArgoVariable for a name that Argo does not define.
	Variable(path []string) (Value, error)
	// WarnOfDifference reports that the translation does not mean quite the same as the original.
	WarnOfDifference(message string)
}

// Code builds a function call or a method call from a format and its arguments.
// The verb %s writes an argument in parentheses if it needs them before a dot or beside an operator.
// The verb %v writes it as it is, for use between commas.
func Code(typ Type, format string, args ...Value) Value {
	operands := make([]any, len(args))
	for i, arg := range args {
		operands[i] = arg
	}
	return Value{Type: typ, Code: fmt.Sprintf(format, operands...)}
}

// Name makes a value from code that never needs parentheses, such as a name and the fields after it.
func Name(typ Type, code string) Value { return Value{Type: typ, Code: code} }

// Format implements fmt.Formatter, for Code.
func (v Value) Format(out fmt.State, verb rune) {
	if verb == 's' {
		v.Code = v.codeAt(primary)
	}
	_, _ = fmt.Fprint(out, v.Code) // Writing to a buffer cannot fail.
}

// codeAt returns the code as an operand of an operator with that precedence, in parentheses if it needs them.
func (v Value) codeAt(level int) string {
	if v.precedence > level {
		return "(" + v.Code + ")"
	}
	return v.Code
}

// Literal makes a constant string.
func Literal(text string) Value {
	quoted := strconv.Quote(text)
	quoted = strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1 : len(quoted)-1])
	return Value{Type: String, Code: "'" + quoted + "'", literal: &text}
}

// Integer makes a constant integer.
func Integer(number int) Value { return constant(Int, strconv.Itoa(number)) }

// Boolean makes a constant boolean.
func Boolean(holds bool) Value { return constant(Bool, strconv.FormatBool(holds)) }

func float(number float64) Value {
	text := strconv.FormatFloat(number, 'f', -1, 64)
	value := constant(Float, text)
	if !strings.Contains(text, ".") {
		value.Code += ".0"
	}
	return value
}

func constant(typ Type, text string) Value {
	value := Value{Type: typ, Code: text, literal: &text}
	if strings.HasPrefix(text, "-") {
		value.precedence = unary
	}
	return value
}

// Constant returns the text of a value that is known before a run.
func (v Value) Constant() (string, bool) {
	if v.literal == nil {
		return "", false
	}
	return *v.literal, true
}

// Is reports whether the value is that constant boolean.
func (v Value) Is(holds bool) bool { return v.Type == Bool && v.Code == strconv.FormatBool(holds) }

// Origin returns the value that a text was made from, or else the value itself.
func (v Value) Origin() Value {
	if v.origin != nil {
		return *v.origin
	}
	return v
}

// Text converts the value to a string. All of Argo's variables are strings.
func (v Value) Text() (text Value) {
	switch {
	case v.Type == String:
		return v
	case v.literal != nil:
		text = Literal(*v.literal)
	case v.Type == List || v.Type == Map:
		text = Code(String, "toJSON(%v)", v)
	case v.Type == Any || v.Type == Float || v.Type == Null:
		text = Code(String, "raw(%v)", v)
	default:
		text = Code(String, "string(%v)", v)
	}
	text.origin = &v
	return text
}

// FromJSON parses a string as JSON.
func (v Value) FromJSON() Value {
	if v.origin != nil && v.origin.Type != Any {
		return *v.origin
	}
	return Code(Any, "fromJSON(%v)", v.Text())
}

// AsYAMLScalar reads a string as YAML would without quotes: as a number, a boolean or JSON if it looks like one.
func (v Value) AsYAMLScalar() Value {
	if v.Type != String || v.origin != nil {
		return v.Origin()
	}
	structured := Code(Bool, `(%[1]s.matches('(?s)^(-?[0-9.]+|true|false|[{[].*[]}])$') && isJSON(%[1]v))`, v)
	return IfElse(structured, v.FromJSON(), v)
}

// Int converts the value to an integer.
func (v Value) Int() Value {
	v = v.Origin()
	if v.Type == Int {
		return v
	}
	if text, known := v.Constant(); known {
		if number, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			return Integer(number)
		}
	}
	return Code(Int, "int(%v)", v.trimmed())
}

// Float converts the value to a double.
func (v Value) Float() Value {
	v = v.Origin()
	if v.Type == Float {
		return v
	}
	if text, known := v.Constant(); known && numeral.MatchString(text) {
		number, _ := strconv.ParseFloat(text, 64) // The pattern matched, so this cannot fail.
		return float(number)
	}
	return Code(Float, "double(%v)", v.trimmed())
}

// Bool converts the value to a boolean.
func (v Value) Bool() Value {
	v = v.Origin()
	if v.Type == Bool {
		return v
	}
	if text, _ := v.Constant(); text == "true" || text == "false" {
		return Boolean(text == "true")
	}
	return Code(Bool, "bool(%v)", v.trimmed())
}

func (v Value) trimmed() Value {
	if v.MayHaveSpaces {
		return Code(String, "%s.trim()", v)
	}
	return v
}

func (v Value) isNumber() bool { return v.Type == Int || v.Type == Float }

var (
	numeral    = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	position   = regexp.MustCompile(`^[0-9]+$`)
)

// IsIdentifier reports whether a name can follow a dot.
func IsIdentifier(name string) bool {
	return identifier.MatchString(name) && !slices.Contains([]string{"true", "false", "null", "in"}, name)
}

// Select selects a field of a map, or an entry of a list, for each key in turn.
func (v Value) Select(keys ...string) Value {
	for _, key := range keys {
		maybe := v.Optional
		if maybe == "" {
			maybe = v.codeAt(primary)
		}
		if IsIdentifier(key) {
			v = Value{Code: v.codeAt(primary) + "." + key, Optional: maybe + ".?" + key}
			continue
		}
		if !position.MatchString(key) {
			key = Literal(key).Code
		}
		v = Value{Code: v.codeAt(primary) + "[" + key + "]", Optional: maybe + "[?" + key + "]"}
	}
	return v
}

// As declares the type of the value, without converting it.
func (v Value) As(typ Type) Value {
	v.Type = typ
	return v
}

// Present returns the condition that the value is not absent.
func (v Value) Present() Value {
	if maybe := v.Origin().Optional; maybe != "" {
		return Name(Bool, maybe+".hasValue()")
	}
	return Boolean(true)
}

// Else returns the value with a fallback for when it is absent.
func (v Value) Else(other Value) Value {
	switch {
	case v.origin != nil && v.origin.Optional != "":
		return IfElse(v.Present(), v, other)
	case v.Optional == "":
		return v
	case v.Type != other.Type && v.Type != Any:
		return IfElse(v.Present(), v, other)
	}
	either := Value{Type: v.Type, Code: v.Optional + ".orValue(" + other.Code + ")", MayHaveSpaces: v.MayHaveSpaces}
	if other.Optional != "" {
		either.Code = IfElse(v.Present(), v, other).codeAt(primary)
		either.Optional = v.Optional + ".or(" + other.Optional + ")"
	}
	return either
}

// ElseOptional is Else, but the result's Present still tests the original value.
func (v Value) ElseOptional(other Value) Value {
	either := v.Else(other)
	either.Optional = v.Optional
	return either
}

// ListOf makes a list.
func ListOf(entries ...Value) Value {
	codes := make([]string, len(entries))
	for i, entry := range entries {
		codes[i] = entry.Code
	}
	return Name(List, "["+strings.Join(codes, ", ")+"]")
}

// MapOf makes a map of keys and values, given in turn.
func MapOf(pairs ...Value) Value {
	var codes []string
	for pair := range slices.Chunk(pairs, 2) {
		codes = append(codes, pair[0].codeAt(disjunction)+": "+pair[1].Code)
	}
	return Name(Map, "{"+strings.Join(codes, ", ")+"}")
}
