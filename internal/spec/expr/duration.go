package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// CEL's duration() has no unit for days. The code in this file makes it accept what a field such as `timeout` does.

const durationFunction = "duration"

// declareDurationLiterals declares a macro that rewrites a literal argument of duration(), because CEL checks that
// before any function is called.
func declareDurationLiterals() cel.EnvOption {
	expand := func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		if args[0].Kind() != ast.LiteralKind {
			return nil, nil // The call stays as it is.
		}
		return factory.NewCall(durationFunction, factory.NewLiteral(withoutDays(args[0].AsLiteral()))), nil
	}
	return cel.Macros(cel.GlobalMacro(durationFunction, 1, expand))
}

// adaptDuration does the same for a computed argument.
func adaptDuration(original implementation) implementation {
	return func(args ...ref.Val) ref.Val { return original(withoutDays(args[len(args)-1])) }
}

// withoutDays rewrites a length of time in the units that CEL knows. It returns any other value unchanged.
func withoutDays(value ref.Val) ref.Val {
	text, _ := value.(types.String)
	if duration, err := v1alpha1.Duration(text).Parse(); err == nil {
		return types.String(duration.String())
	}
	return value
}
