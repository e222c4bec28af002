package expr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

// A list of artifacts reaches a pod as a folder, and any other list as a file of JSON. An empty list does not
// show which it is. This file works that out from where its entries would have come from.

// artifactsKey is the entry of Vars that holds an artifactPaths. No source can spell it.
const artifactsKey = "@artifacts"

// artifactPaths lists where a scope declares artifacts, even if it has none there. The paths have no indexes.
type artifactPaths struct {
	opaque
	paths []Path
}

// noteArtifacts adds the scope's artifactPaths.
func (v Vars) noteArtifacts(scope *v1alpha1.ExpressionScope) {
	var paths []Path
	for stage, facts := range scope.Stages {
		for name, output := range facts.Outputs {
			if output.Type == v1alpha1.TypeArtifact {
				paths = append(paths,
					Path{"stages", stage, "outputs", name}, Path{"stages", stage, "items", "outputs", name})
			}
		}
	}
	if paths != nil {
		v[artifactsKey] = artifactPaths{paths: paths}
	}
}

// isHollow reports whether a value is null, or a list with nothing but nulls and other such lists in it.
func isHollow(value ref.Val) bool {
	list, isList := value.(traits.Lister)
	if !isList {
		return value == types.NullValue
	}
	for it := list.Iterator(); it.HasNext() == types.True; {
		if !isHollow(it.Next()) {
			return false
		}
	}
	return true
}

// asArtifactList accepts a list for the type `artifact`, if it holds nothing but artifacts and nulls.
func asArtifactList(list traits.Lister) (ref.Val, error) {
	for i, entry := range entries(list) {
		if entry == types.NullValue {
			continue
		}
		if _, err := Convert(entry, v1alpha1.TypeArtifact); err != nil {
			return nil, fmt.Errorf("entry %d %w", i, err)
		}
	}
	return fanIn{list}, nil
}

// markArtifactList returns the expression's value, marked if it is a hollow list that would have held artifacts.
func (e *Expr) markArtifactList(value ref.Val, vars Vars) ref.Val {
	list, isList := value.(traits.Lister)
	if !isList || !isHollow(list) || HoldsArtifacts(list) {
		return value
	}
	declared, _ := vars[artifactsKey].(artifactPaths)
	for _, origin := range origins(e.tree.NativeRep().Expr(), nil) {
		isDeclared := slices.ContainsFunc(declared.paths, func(path Path) bool { return slices.Equal(path, origin) })
		if isDeclared || artifactsAt(vars[origin[0]], origin[1:]) {
			return fanIn{list}
		}
	}
	return value
}

// artifactsAt reports whether a value has artifacts at a path without indexes.
func artifactsAt(value ref.Val, path Path) bool {
	if len(path) == 0 {
		return HoldsArtifacts(value)
	}
	switch v := value.(type) {
	case traits.Lister:
		return slices.ContainsFunc(entries(v), func(entry ref.Val) bool { return artifactsAt(entry, path) })
	case traits.Mapper:
		field, found := v.Find(types.String(path[0]))
		return found && artifactsAt(field, path[1:])
	}
	return false
}

// passThrough lists the functions whose result is made of their operands, or of the entries of those.
var passThrough = []string{
	operators.Add, operators.Conditional, "dyn", "or", "orValue", "value", "of", "ofNonZeroValue", "first", "last",
	"slice", "reverse", "distinct", "flatten", "@sortByAssociatedKeys",
}

// origins returns the paths, without indexes, of the values that a node gives or gives a list of.
// bound has the origins of the loop variables.
func origins(node ast.Expr, bound map[string][]Path) []Path {
	switch node.Kind() {
	case ast.IdentKind:
		if paths, local := bound[node.AsIdent()]; local {
			return paths
		}
		return []Path{{node.AsIdent()}}
	case ast.SelectKind:
		return selected(origins(node.AsSelect().Operand(), bound), node.AsSelect().FieldName())
	case ast.ListKind:
		return originsOfAll(node.AsList().Elements(), bound)
	case ast.CallKind:
		return originsOfCall(node.AsCall(), bound)
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		inner := map[string][]Path{}
		maps.Copy(inner, bound)
		inner[loop.IterVar()] = origins(loop.IterRange(), bound)
		inner[loop.AccuVar()] = origins(loop.AccuInit(), bound)
		inner[loop.AccuVar()] = origins(loop.LoopStep(), inner)
		return origins(loop.Result(), inner)
	default:
		return nil
	}
}

func originsOfCall(call ast.CallExpr, bound map[string][]Path) []Path {
	switch name := call.FunctionName(); {
	case name == operators.Index || name == operators.OptIndex || name == operators.OptSelect:
		paths := origins(call.Args()[0], bound)
		if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
			return selected(paths, string(key))
		}
		return paths
	case slices.Contains(passThrough, name):
		return originsOfAll(operands(call), bound)
	}
	return nil
}

func originsOfAll(nodes []ast.Expr, bound map[string][]Path) []Path {
	const maxOrigins = 64 // each map() in a chain could double their number
	var paths []Path
	for _, node := range nodes {
		paths = append(paths, origins(node, bound)...)
	}
	slices.SortFunc(paths, slices.Compare)
	paths = slices.CompactFunc(paths, slices.Equal)
	return paths[:min(len(paths), maxOrigins)]
}

func selected(paths []Path, field string) []Path {
	fields := make([]Path, len(paths))
	for i, path := range paths {
		fields[i] = append(slices.Clip(path), field)
	}
	return fields
}
