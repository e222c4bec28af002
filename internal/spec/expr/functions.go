package expr

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Function is a function or a macro that an expression can call.
type Function struct {
	// Name is the name as it is written in an expression, such as "size" or "math.greatest".
	Name string
	// Signatures lists the ways to call it, such as "string.split(string) -> list(string)".
	Signatures []string
}

// macros describes the environment's macros, by the names that CEL knows them by. A macro is expanded by the parser
// and has no declared types, so its signatures have to be written by hand.
var macros = map[string]Function{
	"has":        {"has", []string{"has(map.key) -> bool"}},
	"all":        {"all", []string{"list.all(x, condition) -> bool"}},
	"exists":     {"exists", []string{"list.exists(x, condition) -> bool"}},
	"exists_one": {"exists_one", []string{"list.exists_one(x, condition) -> bool"}},
	"filter":     {"filter", []string{"list.filter(x, condition) -> list"}},
	"map":        {"map", []string{"list.map(x, result) -> list", "list.map(x, condition, result) -> list"}},
	"sortBy":     {"sortBy", []string{"list.sortBy(x, key) -> list"}},
	"sumBy":      {"sumBy", []string{"list.sumBy(x, key) -> int, double or duration"}},
	"minBy":      {"minBy", []string{"list.minBy(x, key) -> entry"}},
	"maxBy":      {"maxBy", []string{"list.maxBy(x, key) -> entry"}},
	"bind":       {"cel.bind", []string{"cel.bind(name, value, result) -> result"}},
	"optMap":     {"optMap", []string{"optional.optMap(x, result) -> optional"}},
	"optFlatMap": {"optFlatMap", []string{"optional.optFlatMap(x, optionalResult) -> optional"}},
	"least": {"math.least", []string{
		"math.least(a, b, ...) -> int or double",
		"math.least(list) -> int or double",
	}},
	"greatest": {"math.greatest", []string{
		"math.greatest(a, b, ...) -> int or double",
		"math.greatest(list) -> int or double",
	}},
	strftimeFunction: {strftimeFunction, []string{"strftime(timestamp, string) -> string"}},
}

// callableName matches the names that an author can call. Operators such as `_+_` and internal functions such as
// `math.@max` do not match.
var callableName = regexp.MustCompile(`^([a-z][a-z0-9]*\.)?[a-z]\w*$`)

// typeNames replaces the names that CEL gives to types with those that the documentation uses.
var typeNames = strings.NewReplacer(
	"google.protobuf.Timestamp", "timestamp",
	"google.protobuf.Duration", "duration",
	"optional_type", "optional",
)

// typeParameter matches a type parameter in one of CEL's signatures, such as <T>.
var typeParameter = regexp.MustCompile(`<([A-Z])>`)

// Functions returns every function and macro of the CEL environment that an author can call, sorted by name.
// docs/reference/functions.md is generated from it. A macro that is missing from the table above has no signatures.
func Functions() []Function {
	signatures := map[string][]string{}
	for _, macro := range environment().Macros() {
		described := macros[macro.Function()]
		signatures[cmp.Or(described.Name, macro.Function())] = slices.Clone(described.Signatures)
	}
	for name, declaration := range declarations() {
		if !callableName.MatchString(name) || declaration.IsDeclarationDisabled() {
			continue
		}
		for _, overload := range declaration.Documentation().Children {
			signature := typeParameter.ReplaceAllString(typeNames.Replace(overload.Signature), "$1")
			signatures[name] = append(signatures[name], signature)
		}
	}
	var functions []Function
	for _, name := range slices.Sorted(maps.Keys(signatures)) {
		functions = append(functions, Function{Name: name, Signatures: signatures[name]})
	}
	return functions
}

// functionNames returns the names of Functions.
var functionNames = sync.OnceValue(func() []string {
	var names []string
	for _, function := range Functions() {
		names = append(names, function.Name)
	}
	return names
})

// isNamespace reports whether name is the first part of some function's name, as `math` is of math.ceil.
func isNamespace(name string) bool {
	return slices.ContainsFunc(functionNames(), func(function string) bool {
		namespace, _, found := strings.Cut(function, ".")
		return found && namespace == name
	})
}
