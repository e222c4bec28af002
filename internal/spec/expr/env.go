// Package expr is the expression language: CEL inside `${{ }}`. It decides where an expression
// ends, what it reads, what type it has, and how its value becomes text without becoming code.
//
// Checking and evaluating are separate. Check works on a throwaway copy in which each reference
// is replaced by a variable of its type, and Eval runs the unchecked program on plain maps, so one
// environment and one cached program serve every workflow.
package expr

import (
	"encoding/json"
	"strings"
	"sync"
	_ "time/tzdata" // the image has no zones of its own, for getHours('Europe/Paris') and the like

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// Limits on expressions and values.
const (
	MaxSourceLength = 16 << 10
	MaxValueSize    = 16 << 20
	MaxDepth        = 100
	MaxRange        = 1_000_000
)

// The functions that say how a value enters a script or a URL.
const (
	FuncQuote     = "quote"
	FuncRaw       = "raw"
	FuncURLEscape = "urlEscape"
)

var environment = sync.OnceValue(func() *cel.Env {
	options := []cel.EnvOption{
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Lists(ext.ListsMaxRangeSize(MaxRange)),
		ext.Math(),
		// Later versions parse YAML, whose aliases expand outside the cost budget.
		ext.Encoders(ext.EncodersVersion(1)),
		cel.EnableIdentifierEscapeSyntax(),
		cel.CrossTypeNumericComparisons(true),
		cel.DefaultUTCTimeZone(true),
		cel.ParserRecursionLimit(MaxDepth),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	}
	options = append(options, declareFunctions()...)
	options = append(options, declareStrftime()...)
	options = append(options, declareWiden())
	options = append(options, declarePlaceholders()...)
	env, err := cel.NewEnv(options...)
	if err != nil {
		panic(err) // the options are constant
	}
	return env
})

func declareFunctions() []cel.EnvOption {
	integers := cel.ListType(cel.IntType)
	return []cel.EnvOption{
		cel.Function("range",
			cel.Overload("range_to", []*cel.Type{cel.IntType}, integers,
				cel.UnaryBinding(func(to ref.Val) ref.Val { return intRange(types.IntZero, to) })),
			cel.Overload("range_from_to", []*cel.Type{cel.IntType, cel.IntType}, integers, cel.BinaryBinding(intRange))),
		cel.Function("fromJSON",
			cel.Overload("fromJSON", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(fromJSON))),
		cel.Function("isJSON",
			cel.Overload("isJSON", []*cel.Type{cel.StringType}, cel.BoolType,
				cel.UnaryBinding(func(text ref.Val) ref.Val { return types.Bool(json.Valid([]byte(text.(types.String)))) }))),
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

// The bindings below are called only with the declared types: CEL guards each overload.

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

func fromJSON(text ref.Val) ref.Val {
	value, err := ParseJSON([]byte(text.(types.String)))
	if err != nil {
		return types.NewErr("fromJSON: %v", err)
	}
	return value
}
