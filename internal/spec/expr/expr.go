package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/sizedlru"
)

// maxQuoted is how much of an expression a message repeats.
const maxQuoted = 120

// Expr is one parsed expression. It is immutable and may be shared.
type Expr struct {
	// Source is the expression as written, without the braces.
	Source string
	// OuterFunction is the name of the outermost function, if the expression is a call of one.
	OuterFunction string
	// References lists what it reads from the scope.
	References []Reference
	// Comparisons lists where it compares a reference with literals.
	Comparisons []Comparison

	tree      *cel.Ast
	functions []string
	// zones holds the time zones that it names in calls of strftime().
	zones []string
	// filteredList is the list that the whole expression only filters, if it does.
	filteredList *Reference
	// cheapProgram and heavy are the same program with two budgets.
	cheapProgram, costlyProgram func() (cel.Program, error)
}

var (
	parseCache = sizedlru.New[string, *Expr](32 << 20)
	// heavyWork is held by the one evaluation that is past cheapBudget.
	heavyWork sync.Mutex
)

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
		return nil, fmt.Errorf("an expression of %d bytes is over the limit of 16 KiB: pass long text as a param", len(source))
	}
	e := &Expr{Source: strings.Clone(source)}
	tree, err := e.parse()
	if err != nil {
		return nil, err
	}
	root := tree.NativeRep().Expr()
	e.tree = tree
	if root.Kind() == ast.CallKind && !root.AsCall().IsMemberFunction() {
		e.OuterFunction = root.AsCall().FunctionName()
	}
	gathered := &referenceCollector{target: e, filters: map[int64]*Reference{}}
	gathered.collect(root, nil, false)
	e.filteredList = gathered.filters[root.ID()]
	e.cheapProgram, e.costlyProgram = costMeter{cheapBudget}.lazyProgram(tree), costMeter{costBudget}.lazyProgram(tree)
	// A parsed and planned expression takes about so much, and so much more for each byte of its source.
	const baseBytes, parsedSize = 4 << 10, 64
	parseCache.Add(e.Source, e, baseBytes+parsedSize*int64(len(source)))
	return e, nil
}

func (e *Expr) parse() (*cel.Ast, error) {
	tree, issues := environment().Parse(escapeStageNames(e.Source))
	if issues.Err() != nil {
		if strings.Contains(issues.Errors()[0].Message, "recursion") {
			return nil, fmt.Errorf("%s is over the limit of 100 levels of nesting: split it, or put a long chain in a list", e)
		}
		return nil, fmt.Errorf("%s is not valid CEL: %s", e, names.Truncate(strings.TrimPrefix(issues.Errors()[0].Message, "Syntax error: "), 2*maxQuoted))
	}
	return tree, nil
}

// String returns the expression as messages quote it.
func (e *Expr) String() string { return "`" + names.Truncate(e.Source, maxQuoted) + "`" }

// AbsentError says that an expression read something that has no value.
type AbsentError struct {
	// Path is what was read, as far as it is known.
	Path string
}

func (e *AbsentError) Error() string {
	return e.Path + " is absent; test for it with has(), or give a fallback with .? and orValue()"
}

// Eval evaluates the expression. Reading something absent gives an *AbsentError. One that proves costly may
// take hundreds of MiB, so it starts again when no other such is under way.
func (e *Expr) Eval(vars Vars) (ref.Val, error) {
	vars, err := vars.loadRefsReadBy(e)
	if err != nil {
		return nil, err
	}
	if value, err := e.eval(e.cheapProgram, timeLimit, vars); !errors.Is(err, errOverBudget) {
		return value, err
	}
	heavyWork.Lock()
	defer heavyWork.Unlock()
	return e.eval(e.costlyProgram, timeLimit, vars)
}

func (e *Expr) eval(plan func() (cel.Program, error), limit time.Duration, vars Vars) (ref.Val, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	program, err := plan()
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

// EvalBool evaluates a condition.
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

func (e *Expr) explainError(err error, vars Vars) error {
	if isCostLimitError(err) {
		return fmt.Errorf("%s: %w", e, errOverBudget)
	}
	key, absent := strings.CutPrefix(err.Error(), "no such key: ")
	if !absent {
		key, absent = strings.CutPrefix(err.Error(), "no such attribute(s): ")
	}
	if strings.HasPrefix(err.Error(), "no such overload") {
		return fmt.Errorf("%s: its values have the wrong types (%w): convert one with string(), int() or double()", e, err)
	}
	if !absent {
		return fmt.Errorf("%s: %w", e, err)
	}
	for _, reference := range e.References {
		if missing := firstMissing(reference.Path, vars); missing != nil && missing[len(missing)-1] == key {
			return &AbsentError{Path: missing.String()}
		}
	}
	return &AbsentError{Path: fmt.Sprintf("%q in %s", names.Truncate(key, maxQuoted), e)}
}

// firstMissing returns the shortest prefix of path that has no value, or nil.
func firstMissing(path Path, vars Vars) Path {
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
