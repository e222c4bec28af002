package expr

import (
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/lestrrat-go/strftime"
	"k8s.io/utils/lru"

	"windlass.dev/windlass/internal/spec/cron"
)

const (
	strftimeFunction = "strftime"
	// zoneKey is the hidden entry of Vars that holds the run's time zone. Unlike `run.timeZone`, it cannot be
	// shadowed by a loop variable, and it has a value in a scope without a run.
	zoneKey = "@timeZone"

	defaultZone = types.String("UTC")
)

// declareStrftime declares strftime(time, format, zone), and a macro that adds the run's zone to a call without one.
func declareStrftime() []cel.EnvOption {
	withRunZone := func(factory cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
		return factory.NewCall(strftimeFunction, args[0], args[1], factory.NewIdent(zoneKey)), nil
	}
	params := []*cel.Type{cel.TimestampType, cel.StringType, cel.StringType}
	return []cel.EnvOption{
		cel.Macros(cel.GlobalMacro(strftimeFunction, 2, withRunZone)),
		cel.Function(strftimeFunction,
			cel.Overload(strftimeFunction, params, cel.StringType, cel.FunctionBinding(formatTime))),
	}
}

// formatTime implements strftime(). CEL has checked the types of the arguments.
func formatTime(args ...ref.Val) ref.Val {
	at, format, zoneName := args[0].(types.Timestamp), args[1].(types.String), args[2].(types.String)
	zone, err := findZone(string(zoneName))
	if err != nil {
		return types.NewErr("strftime: %v", err)
	}
	text, err := strftime.Format(string(format), at.In(zone), strftime.WithUnixSeconds('s'))
	if err != nil {
		return types.NewErr("strftime: %v", err)
	}
	return types.String(text)
}

// zoneCache saves findZone from reading the time zone database on each call.
var zoneCache = lru.New(64)

func findZone(name string) (*time.Location, error) {
	if zone, found := zoneCache.Get(name); found {
		return zone.(*time.Location), nil
	}
	zone, err := cron.LoadZone(name)
	if err == nil {
		zoneCache.Add(strings.Clone(name), zone)
	}
	return zone, err
}
