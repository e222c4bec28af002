package expr

import (
	"fmt"
	"regexp"
	"strings"

	"cel.dev/cel-go/common/operators"

	"windlass.dev/windlass/internal/spec/suggest"
)

// functionsPage is the page of the documentation that lists the functions.
const functionsPage = "docs/reference/functions.md"

// namesInOtherLanguages maps names that authors know from other languages to the function that does the same here.
var namesInOtherLanguages = map[string]string{
	"min":     "math.least",
	"max":     "math.greatest",
	"len":     "size",
	"length":  "size",
	"lower":   "lowerAscii",
	"toLower": "lowerAscii",
	"upper":   "upperAscii",
	"toUpper": "upperAscii",
}

// unknownFunctionMessage describes a call in e of a function that the environment does not have.
func unknownFunctionMessage(name string, e *Expr) string {
	// The parser expands a macro only if the call has the right form. Any other call of one ends up here.
	if macro, found := macros[name]; found {
		usage, _, _ := strings.Cut(macro.Signatures[0], " -> ")
		return fmt.Sprintf("wrong call of %q in %s: write it as %s; see %s", name, e, usage, functionsPage)
	}
	if meant, found := suggestFunction(name); found {
		return fmt.Sprintf("unknown function %q in %s: did you mean %q? See the list of functions in %s",
			name, e, meant, functionsPage)
	}
	return fmt.Sprintf("unknown function %q in %s: see the list of functions in %s", name, e, functionsPage)
}

// suggestFunction returns the function that an unknown name was probably meant to be.
func suggestFunction(name string) (string, bool) {
	unqualified := withoutNamespace(name)
	if meant, found := namesInOtherLanguages[unqualified]; found {
		return meant, true
	}
	for _, function := range functionNames() {
		if withoutNamespace(function) == unqualified { // such as ceil for math.ceil
			return function, true
		}
	}
	return suggest.Nearest(name, functionNames())
}

func withoutNamespace(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// celError is an error from CEL's checker or interpreter, with its message reworded by rewordCELMessage.
type celError struct{ cause error }

func (e celError) Error() string { return rewordCELMessage(e.cause.Error()) }
func (e celError) Unwrap() error { return e.cause }

// internalNames replaces the names that CEL uses internally with what the author wrote.
var internalNames = strings.NewReplacer(
	"@sortByAssociatedKeys", "sortBy",
	minByKeysFunction, "minBy",
	maxByKeysFunction, "maxBy",
	"math.@max", "math.greatest",
	"math.@min", "math.least",
	"'"+operators.In+"'", "'in'",
	": "+operators.In+"(", ": in(",
	operators.Conditional, "? :",
	operators.Index, "[]",
	operators.OptIndex, "[?]",
	operators.OptSelect, ".?",
	"'"+operators.LogicalNot+"'", "'!'",
	"'"+operators.Negate+"'", "'-'",
)

// binaryOperator matches CEL's name for an operator with two operands, such as _+_ or _<=_.
var binaryOperator = regexp.MustCompile(`\b_([-+*/%<>]|[<>=!]=|&&|\|\|)_\b`)

// goSyntaxMessages lists the messages in which CEL prints a Go type or a Go value, with what to say instead.
var goSyntaxMessages = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`got '.*', expected iterable type`), "only a list or a map can be iterated over"},
	{regexp.MustCompile(`invalid qualifier type: .*`), "an index must be an integer, a string or a boolean"},
	{regexp.MustCompile(`(?s)from non-optional value .*`), "from a value that is not optional: remove the ?"},
	{regexp.MustCompile(`(?s)internal error: .*`), "a value has a type that cannot be used here"},
}

// rewordCELMessage removes CEL's internal names and Go's formatting from one of CEL's messages.
func rewordCELMessage(message string) string {
	for _, known := range goSyntaxMessages {
		message = known.pattern.ReplaceAllLiteralString(message, known.replacement)
	}
	message = internalNames.Replace(typeNames.Replace(message))
	return binaryOperator.ReplaceAllString(message, "$1")
}
