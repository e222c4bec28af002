package translate

import (
	"fmt"
	"slices"
	"strings"
)

// binary joins two values with a left-associative operator of the given precedence.
func binary(typ Type, level int, left Value, operator string, right Value) Value {
	code := left.codeAt(level) + " " + operator + " " + right.codeAt(level-1)
	return Value{Type: typ, precedence: level, Code: code}
}

// And is true if all of the conditions are.
func And(conditions ...Value) Value { return connect(conditions, true, conjunction, " && ") }

// Or is true if any of the conditions is.
func Or(conditions ...Value) Value { return connect(conditions, false, disjunction, " || ") }

// connect joins conditions with && or ||, and leaves out duplicates and constants.
// The neutral value is the constant that does not affect the result: true for &&, and false for ||.
func connect(conditions []Value, neutral bool, level int, operator string) Value {
	var operands []Value
	var codes []string
	for _, condition := range conditions {
		if condition.Is(!neutral) {
			return condition
		}
		code := condition.codeAt(level)
		if !condition.Is(neutral) && !slices.Contains(codes, code) {
			operands = append(operands, condition)
			codes = append(codes, code)
		}
	}
	switch len(operands) {
	case 0:
		return Boolean(neutral)
	case 1:
		return operands[0]
	}
	return Value{Type: Bool, precedence: level, Code: strings.Join(codes, operator)}
}

// Not negates a condition.
func Not(condition Value) Value {
	if condition.Is(true) || condition.Is(false) {
		return Boolean(condition.Is(false))
	}
	if condition.precedence == unary && strings.HasPrefix(condition.Code, "!") {
		return Name(Bool, condition.Code[1:])
	}
	return Value{Type: Bool, precedence: unary, Code: "!" + condition.codeAt(primary)}
}

// IfElse is CEL's `condition ? then : otherwise`.
func IfElse(condition, then, otherwise Value) Value {
	switch {
	case condition.Is(true):
		return then
	case condition.Is(false):
		return otherwise
	case then.Type != otherwise.Type && then.Type != Any && otherwise.Type != Any:
		// CEL refuses branches of two different types, unless one of them is dynamic.
		then = Code(Any, "dyn(%v)", then)
	}
	chosen := Value{
		precedence: choice,
		Code:       condition.codeAt(disjunction) + " ? " + then.codeAt(disjunction) + " : " + otherwise.Code,
	}
	if then.Type == otherwise.Type {
		chosen.Type = then.Type
	}
	return chosen
}

// OneOf is true if a string equals one of some constants.
func OneOf(value Value, texts ...string) Value {
	if text, known := value.Constant(); known {
		return Boolean(slices.Contains(texts, text))
	}
	entries := make([]Value, len(texts))
	for i, text := range texts {
		entries[i] = Literal(text)
	}
	switch len(entries) {
	case 0:
		return Boolean(false)
	case 1:
		return binary(Bool, relation, value, "==", entries[0])
	}
	return binary(Bool, relation, value, "in", ListOf(entries...))
}

// Concat joins values as text.
func Concat(values ...Value) Value {
	var pieces []Value
	for _, value := range values {
		value = value.Text()
		if value.pieces != nil {
			pieces = append(pieces, value.pieces...)
		} else if value.Code != "''" {
			pieces = append(pieces, value)
		}
	}
	// Constants that stand next to each other become one.
	for i := len(pieces) - 1; i > 0; i-- {
		if before, after := pieces[i-1].literal, pieces[i].literal; before != nil && after != nil {
			pieces = slices.Replace(pieces, i-1, i+1, Literal(*before+*after))
		}
	}
	switch len(pieces) {
	case 0:
		return Literal("")
	case 1:
		return pieces[0]
	}
	codes := make([]string, len(pieces))
	for i, piece := range pieces {
		codes[i] = piece.codeAt(product)
	}
	return Value{Type: String, precedence: sum, Code: strings.Join(codes, " + "), pieces: pieces}
}

// Compare applies one of == != < <= > >=.
func Compare(left Value, operator string, right Value) Value {
	if operator != "==" && operator != "!=" {
		if left.isNumber() || right.isNumber() || (left.isUnquoted && right.isUnquoted) {
			left, right = left.number(), right.number()
		}
		return binary(Bool, relation, left, operator, right)
	}
	// The cases below expect a constant or null on the right, and unquoted text on the left.
	onlyLeftIsConstant := left.literal != nil && right.literal == nil
	if onlyLeftIsConstant || left.Type == Null || (right.isUnquoted && !left.isUnquoted) {
		left, right = right, left
	}
	if same, decided := specialEquality(left, right); decided {
		if operator == "!=" {
			return Not(same)
		}
		return same
	}
	switch {
	case left.isUnquoted && right.isNumber():
		left = left.number()
	case left.isUnquoted && right.Type == Bool:
		left, right = left.trimmed(), right.Text()
	case left.isUnquoted && right.isUnquoted:
		left, right = left.trimmed(), right.trimmed()
	case left.isUnquoted:
		left = left.trimmed()
	}
	if left.isNumber() && right.isNumber() && left.Type != right.Type {
		left, right = left.Float(), right.Float()
	}
	return binary(Bool, relation, left, operator, right)
}

// specialEquality translates the equalities that CEL's == would get wrong, or that are known before the run.
func specialEquality(left, right Value) (same Value, decided bool) {
	switch {
	case left.literal != nil && right.literal != nil:
		areComparable := left.Type == right.Type || left.isUnquoted || (left.isNumber() && right.isNumber())
		return Boolean(*left.literal == *right.literal && areComparable), true
	case right.Type == Null && left.Origin().Optional != "":
		return Not(left.Present()), true
	case right.Type == Null && left.Type != Any:
		return Boolean(left.Type == Null), true
	case left.isUnquoted && !left.Origin().isNumber() && right.Type == Int && right.literal != nil:
		// The text is matched, because double() would fail on text that is not a number, where Argo gives false.
		digits := strings.TrimPrefix(*right.literal, "-")
		sign := strings.TrimSuffix(*right.literal, digits)
		return Code(Bool, "%s.matches(%v)", left.trimmed(), Literal("^"+sign+"0*"+digits+"([.]0*)?$")), true
	}
	return Value{}, false
}

// number reads unquoted text as a number, and leaves any other value as it is.
func (v Value) number() Value {
	switch {
	case !v.isUnquoted:
		return v
	case v.Origin().isNumber():
		return v.Origin()
	}
	return v.Float()
}

// Arithmetic applies one of + - * / %. A quotient is a double.
func Arithmetic(left Value, operator string, right Value) Value {
	if operator != "+" || left.isNumber() || right.isNumber() || (left.isUnquoted && right.isUnquoted) {
		left, right = left.number(), right.number()
	}
	level := product
	if operator == "+" || operator == "-" {
		level = sum
	}
	if operator == "-" && left.Origin().Type == Time {
		left, right = left.Origin(), right.Origin()
	}
	switch {
	case left.Type == Time && right.Type == Time:
		return binary(Duration, level, left, operator, right)
	case left.Origin().Type == Time && right.Type == Duration, left.Type == Duration, left.Type == List:
		return binary(left.Origin().Type, level, left.Origin(), operator, right)
	case operator == "+" && (left.Type == String || right.Type == String):
		return Concat(left, right)
	case operator == "%":
		return binary(Int, level, left.Int(), operator, right.Int())
	case operator != "/" && left.Type == Int && right.Type == Int:
		return integerArithmetic(left, operator, right, level)
	case operator == "+" && left.Type == Any && right.Type == Any:
		return binary(Any, level, left, operator, right)
	}
	return binary(Float, level, left.Float(), operator, right.Float())
}

// integerArithmetic applies + - or * to two integers. It computes the result at once if both are small constants.
func integerArithmetic(left Value, operator string, right Value, level int) Value {
	var a, b int32
	_, err := fmt.Sscan(left.Code+" "+right.Code, &a, &b)
	if err == nil && left.literal != nil && right.literal != nil {
		results := map[string]int{"+": int(a) + int(b), "-": int(a) - int(b), "*": int(a) * int(b)}
		return Integer(results[operator])
	}
	if operator == "+" && left.Code == "0" {
		return right
	}
	return binary(Int, level, left, operator, right)
}

func negative(value Value) Value {
	value = value.number()
	if text, known := value.Constant(); known && value.isNumber() && value.precedence == primary {
		return Value{Type: value.Type, precedence: unary, Code: "-" + value.Code, literal: new("-" + text)}
	}
	return Value{Type: value.Type, precedence: unary, Code: "-" + value.codeAt(primary)}
}
