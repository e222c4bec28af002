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

// addArtifactPaths adds the scope's artifactPaths.
func (v Vars) addArtifactPaths(scope *v1alpha1.ExpressionScope) {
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

// hasOnlyNulls reports whether a value is null, or a list with nothing but nulls and other such lists in it.
func hasOnlyNulls(value ref.Val) bool {
	list, isList := value.(traits.Lister)
	if !isList {
		return value == types.NullValue
	}
	for it := list.Iterator(); it.HasNext() == types.True; {
		if !hasOnlyNulls(it.Next()) {
			return false
		}
	}
	return true
}

// asArtifactList accepts a list for the type `artifact`, if it holds nothing but artifacts and nulls.
func asArtifactList(list traits.Lister) (ref.Val, error) {
	for i, entry := range listEntries(list) {
		if entry == types.NullValue {
			continue
		}
		if _, err := Convert(entry, v1alpha1.TypeArtifact); err != nil {
			return nil, fmt.Errorf("entry %d %w", i, err)
		}
	}
	return artifactList{list}, nil
}

// markArtifactList returns the expression's value, marked if it is a hollow list that would have held artifacts.
func (e *Expr) markArtifactList(value ref.Val, vars Vars) ref.Val {
	list, isList := value.(traits.Lister)
	if !isList || !hasOnlyNulls(list) || ContainsArtifacts(list) {
		return value
	}
	declared, _ := vars[artifactsKey].(artifactPaths)
	for _, origin := range findOrigins(e.tree.NativeRep().Expr(), nil) {
		isDeclared := slices.ContainsFunc(declared.paths, func(path Path) bool { return slices.Equal(path, origin) })
		if isDeclared || hasArtifactsAt(vars[origin[0]], origin[1:]) {
			return artifactList{list}
		}
	}
	return value
}

// hasArtifactsAt reports whether a value has artifacts at a path without indexes.
func hasArtifactsAt(value ref.Val, path Path) bool {
	if len(path) == 0 {
		return ContainsArtifacts(value)
	}
	switch v := value.(type) {
	case traits.Lister:
		return slices.ContainsFunc(listEntries(v), func(entry ref.Val) bool { return hasArtifactsAt(entry, path) })
	case traits.Mapper:
		field, found := v.Find(types.String(path[0]))
		return found && hasArtifactsAt(field, path[1:])
	}
	return false
}

// passThroughFunctions lists the functions whose result is made of their operands, or of the entries of those.
var passThroughFunctions = []string{
	operators.Add, operators.Conditional, "dyn", "or", "orValue", "value", "of", "ofNonZeroValue", "first", "last",
	"slice", "reverse", "distinct", "flatten", "@sortByAssociatedKeys",
}

// findOrigins returns the paths, without indexes, of the values that a node gives or gives a list of.
// bound has the origins of the loop variables.
func findOrigins(node ast.Expr, bound map[string][]Path) []Path {
	switch node.Kind() {
	case ast.IdentKind:
		if paths, local := bound[node.AsIdent()]; local {
			return paths
		}
		return []Path{{node.AsIdent()}}
	case ast.SelectKind:
		return appendField(findOrigins(node.AsSelect().Operand(), bound), node.AsSelect().FieldName())
	case ast.ListKind:
		return findAllOrigins(node.AsList().Elements(), bound)
	case ast.CallKind:
		return findCallOrigins(node.AsCall(), bound)
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		inner := map[string][]Path{}
		maps.Copy(inner, bound)
		inner[loop.IterVar()] = findOrigins(loop.IterRange(), bound)
		inner[loop.AccuVar()] = findOrigins(loop.AccuInit(), bound)
		inner[loop.AccuVar()] = findOrigins(loop.LoopStep(), inner)
		return findOrigins(loop.Result(), inner)
	default:
		return nil
	}
}

func findCallOrigins(call ast.CallExpr, bound map[string][]Path) []Path {
	switch name := call.FunctionName(); {
	case name == operators.Index || name == operators.OptIndex || name == operators.OptSelect:
		paths := findOrigins(call.Args()[0], bound)
		if key, ok := call.Args()[1].AsLiteral().(types.String); ok {
			return appendField(paths, string(key))
		}
		return paths
	case slices.Contains(passThroughFunctions, name):
		return findAllOrigins(operands(call), bound)
	}
	return nil
}

func findAllOrigins(nodes []ast.Expr, bound map[string][]Path) []Path {
	const maxOrigins = 64 // each map() in a chain could double their number
	var paths []Path
	for _, node := range nodes {
		paths = append(paths, findOrigins(node, bound)...)
	}
	slices.SortFunc(paths, slices.Compare)
	paths = slices.CompactFunc(paths, slices.Equal)
	return paths[:min(len(paths), maxOrigins)]
}

func appendField(paths []Path, field string) []Path {
	fields := make([]Path, len(paths))
	for i, path := range paths {
		fields[i] = append(slices.Clip(path), field)
	}
	return fields
}
