package expr

import (
	"encoding/json"
	"math"
	"strings"
	"sync"
	_ "time/tzdata" // The image has no time zone files, which calls such as getHours('Europe/Paris') need.

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// Limits on expressions and values.
const (
	// MaxSourceLength is the length of the longest expression, in bytes.
	MaxSourceLength = 16 << 10
	// MaxValueSize is the size of the largest value, in bytes of text or JSON.
	MaxValueSize = 16 << 20
	// MaxDepth is how deeply an expression or a value may be nested.
	MaxDepth = 100
	// MaxRange is the length of the longest list that range() returns.
	MaxRange = 1_000_000
)

// The names of the functions with which an author says how a value enters a script or a URL. Guards look for them
// in Expr.OuterFunction.
const (
	FuncQuote     = "quote"
	FuncRaw       = "raw"
	FuncURLEscape = "urlEscape"
)

const fromJSONFunction = "fromJSON"

// environment returns the CEL environment that all expressions share. It never changes once it is built.
// A function that is added here needs a description in hack/functions-doc.
var environment = sync.OnceValue(func() *cel.Env {
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Lists(ext.ListsMaxRangeSize(MaxRange)),
		ext.Math(),
		// Later versions of this extension only add a function for CEL's own optimizer.
		ext.Bindings(ext.BindingsVersion(0)),
		// Later versions of this extension parse YAML, whose aliases can expand without counting towards the budget.
		ext.Encoders(ext.EncodersVersion(1)),
		cel.EnableIdentifierEscapeSyntax(),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.ParserRecursionLimit(MaxDepth),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	}
	options = append(options, declareFunctions()...)
	options = append(options, declareStrftime()...)
	options = append(options, declareAggregates()...)
	options = append(options, declareDurationLiterals(), declareWiden())
	options = append(options, declarePlaceholders()...)
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // The options are constant, so only a programming mistake gets here.
	}
	return env
})

// declareFunctions declares those of Windlass's own functions that have no file of their own.
func declareFunctions() []cel.EnvOption {
	integers := cel.ListType(cel.IntType)
	return []cel.EnvOption{
		cel.Function("range",
			cel.Overload("range_to", []*cel.Type{cel.IntType}, integers,
				cel.UnaryBinding(func(to ref.Val) ref.Val { return intRange(types.IntZero, to) })),
			cel.Overload("range_from_to", []*cel.Type{cel.IntType, cel.IntType}, integers,
				cel.BinaryBinding(intRange))),
		cel.Function("math.pow",
			cel.Overload("math_pow", []*cel.Type{cel.DoubleType, cel.DoubleType}, cel.DoubleType,
				cel.BinaryBinding(power))),
		cel.Function(fromJSONFunction,
			cel.Overload(fromJSONFunction, []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(fromJSON))),
		cel.Function("isJSON",
			cel.Overload("isJSON", []*cel.Type{cel.StringType}, cel.BoolType, cel.UnaryBinding(isJSON))),
		textFunction("toJSON", func(v ref.Val) (string, error) {
			value, err := ToJSON(v)
			return string(value.Raw), err
		}),
		textFunction(FuncRaw, ToText),
		textFunction(FuncQuote, func(v ref.Val) (string, error) {
			text, err := ToText(v)
			return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'", err
		}),
		textFunction(FuncURLEscape, func(v ref.Val) (string, error) {
			text, err := ToText(v)
			return PercentEscape(text), err
		}),
	}
}

// textFunction declares a function that takes one value of any type and returns a string.
func textFunction(name string, convert func(ref.Val) (string, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_dyn", []*cel.Type{cel.DynType}, cel.StringType,
		cel.UnaryBinding(func(v ref.Val) ref.Val {
			text, err := convert(v)
			if err != nil {
				return types.WrapErr(err)
			}
			return types.String(text)
		})))
}

// CEL checks the types of the arguments before it calls the functions below, so their type assertions cannot fail.

func intRange(fromValue, toValue ref.Val) ref.Val {
	from, to := int64(fromValue.(types.Int)), int64(toValue.(types.Int))
	if to > from && uint64(to-from) > MaxRange {
		return types.NewErr("range(%d, %d) is over the limit of 1,000,000 items", from, to)
	}
	items := make([]int64, max(from, to)-from)
	for i := range items {
		items[i] = from + int64(i)
	}
	return types.NewList(types.DefaultTypeAdapter, items)
}

func power(base, exponent ref.Val) ref.Val {
	return types.Double(math.Pow(float64(base.(types.Double)), float64(exponent.(types.Double))))
}

func isJSON(text ref.Val) ref.Val { return types.Bool(json.Valid([]byte(text.(types.String)))) }

func fromJSON(text ref.Val) ref.Val {
	value, err := ParseJSON([]byte(text.(types.String)))
	if err != nil {
		return types.NewErr("fromJSON: %v", err)
	}
	return value
}
