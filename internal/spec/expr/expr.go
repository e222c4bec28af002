package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/sizedlru"
)

// maxQuoted is how many bytes of an expression or a value an error message repeats.
const maxQuoted = 120

// Expr is one parsed expression. It is immutable, so goroutines may share it.
type Expr struct {
	// Source is the expression as it was written, without `${{` and `}}`.
	Source string
	// OuterFunction is the function's name if the whole expression is one call, such as "quote" for quote(params.x).
	OuterFunction string
	// References lists the places where the expression reads the scope.
	References []Reference
	// Comparisons lists the places where the expression compares a reference with literals.
	Comparisons []Comparison

	tree *cel.Ast
	// functions holds the names of the functions that the expression calls.
	functions []string
	// zones holds the time zones that the expression passes to strftime() as literals.
	zones []string
	// filteredList is set if the whole expression only filters a list in the scope, and refers to that list.
	filteredList *Reference
	// cheapProgram and costlyProgram return the same program, limited to cheapBudget and to costBudget.
	cheapProgram, costlyProgram func() (cel.Program, error)
}

// parseCache holds recently parsed expressions by their source. Parsing is a pure function, so the cache changes
// nothing but speed.
var parseCache = sizedlru.New[string, *Expr](32 << 20)

// Parse parses the text between `${{` and `}}`.
func Parse(source string) (*Expr, error) {
	source = strings.TrimSpace(source)
	if cached, ok := parseCache.Get(source); ok {
		return cached, nil
	}
	switch {
	case source == "":
		return nil, errors.New("the expression is empty: write one, or remove it")
	case len(source) > MaxSourceLength:
		return nil, fmt.Errorf("an expression of %d bytes is over the limit of 16 KiB: pass long text as a param",
			len(source))
	}
	// Without the clone, the cache would keep alive the whole string that source was cut from.
	e := &Expr{Source: strings.Clone(source)}
	tree, err := e.parseTree()
	if err != nil {
		return nil, err
	}
	e.tree = tree
	root := tree.NativeRep().Expr()
	if root.Kind() == ast.CallKind && !root.AsCall().IsMemberFunction() {
		e.OuterFunction = root.AsCall().FunctionName()
	}
	collector := &referenceCollector{target: e, filters: map[int64]*Reference{}}
	collector.collect(root, nil, false)
	e.filteredList = collector.filters[root.ID()]
	e.cheapProgram = costMeter{cheapBudget}.lazyProgram(tree)
	e.costlyProgram = costMeter{costBudget}.lazyProgram(tree)

	// These estimate the memory that an expression takes once its program has been built.
	const baseBytes, bytesPerCharacter = 4 << 10, 64
	parseCache.Add(e.Source, e, baseBytes+bytesPerCharacter*int64(len(source)))
	return e, nil
}

func (e *Expr) parseTree() (*cel.Ast, error) {
	tree, issues := environment().Parse(escapeStageNames(e.Source))
	if issues.Err() == nil {
		return tree, nil
	}
	message := strings.TrimPrefix(issues.Errors()[0].Message, "Syntax error: ")
	if strings.Contains(message, "recursion") {
		return nil, fmt.Errorf(
			"%s is over the limit of 100 levels of nesting: split it, or put a long chain in a list", e)
	}
	return nil, fmt.Errorf("%s is not valid CEL: %s", e, names.Truncate(message, 2*maxQuoted))
}

// String returns the expression between backticks, shortened for use in a message.
func (e *Expr) String() string { return "`" + names.Truncate(e.Source, maxQuoted) + "`" }

// AbsentError is returned when an expression reads something that has no value, such as a skipped stage's output.
type AbsentError struct {
	// Path names what was read, as precisely as that is known.
	Path string
}

func (e *AbsentError) Error() string {
	return e.Path + " is absent; test for it with has(), or give a fallback with .? and orValue()"
}

// Eval evaluates the expression. If it reads something that has no value, the error is an *AbsentError.
//
// A costly evaluation can take hundreds of MiB. So Eval first tries with a small budget, which is enough for nearly
// every expression. If that runs out, it waits for the Limiter of vars and starts again with the full budget.
func (e *Expr) Eval(vars Vars) (ref.Val, error) {
	vars, err := vars.loadRefsReadBy(e)
	if err != nil {
		return nil, err
	}
	value, err := e.eval(e.cheapProgram, timeLimit, vars)
	if !errors.Is(err, errOverBudget) {
		return value, err
	}
	release := vars.Limiter().acquireEvaluation()
	defer release()
	return e.eval(e.costlyProgram, timeLimit, vars)
}

func (e *Expr) eval(getProgram func() (cel.Program, error), timeout time.Duration, vars Vars) (ref.Val, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	program, err := getProgram()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e, err)
	}
	value, _, err := program.ContextEval(ctx, vars)
	if ctx.Err() != nil && err != nil {
		return nil, fmt.Errorf("%s: it ran for over %s; do this work in a stage", e, timeLimit)
	}
	if err != nil {
		return nil, e.explainError(err, vars)
	}
	if optional, ok := value.(*types.Optional); ok {
		if !optional.HasValue() {
			return nil, &AbsentError{Path: e.Source}
		}
		value = optional.GetValue()
	}
	return e.markArtifactList(value, vars), nil
}

// EvalBool evaluates an expression that must give true or false.
func (e *Expr) EvalBool(vars Vars) (bool, error) {
	value, err := e.Eval(vars)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("%s gives %s, not true or false", e, Describe(value))
	}
	return bool(result), nil
}

// explainError turns an error from CEL's interpreter into one for the workflow's author. CEL's errors have no types
// to tell them apart, so it goes by their text.
func (e *Expr) explainError(err error, vars Vars) error {
	if isCostLimitError(err) {
		return fmt.Errorf("%s: %w", e, errOverBudget)
	}
	for _, prefix := range []string{"no such key: ", "no such attribute(s): "} {
		if key, found := strings.CutPrefix(err.Error(), prefix); found {
			return e.newAbsentError(key, vars)
		}
	}
	if strings.HasPrefix(err.Error(), "no such overload") {
		return fmt.Errorf("%s: its values have the wrong types (%w): convert one with string(), int() or double()",
			e, celError{err})
	}
	return fmt.Errorf("%s: %w", e, celError{err})
}

// newAbsentError finds the reference that ran into a missing key. CEL reports only the key, without its path.
func (e *Expr) newAbsentError(key string, vars Vars) *AbsentError {
	for _, reference := range e.References {
		if missing := findMissingPrefix(reference.Path, vars); missing != nil && missing[len(missing)-1] == key {
			return &AbsentError{Path: missing.String()}
		}
	}
	return &AbsentError{Path: fmt.Sprintf("%q in %s", names.Truncate(key, maxQuoted), e)}
}

// findMissingPrefix returns the shortest prefix of path that has no value in vars, or nil if it finds none.
func findMissingPrefix(path Path, vars Vars) Path {
	value, found := vars[path[0]]
	for i := 1; ; i++ {
		if !found {
			return path[:i]
		}
		mapper, ok := value.(traits.Mapper)
		if !ok || i == len(path) || path[i] == anyIndex {
			return nil
		}
		value, found = mapper.Find(types.String(path[i]))
	}
}
