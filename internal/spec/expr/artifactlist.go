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

// A pod receives a list of artifacts as a folder, and any other list as a JSON file. An empty list does not show
// which of the two it is. The code in this file finds out by tracing where the list's entries would have come from.

// artifactsKey is the hidden entry of Vars that holds an artifactPaths.
const artifactsKey = "@artifacts"

// artifactPaths lists the paths at which a scope declares artifacts, whether or not it has a value there. The paths
// leave out list indexes.
type artifactPaths struct {
	opaque
	paths []Path
}

// addArtifactPaths records in v which outputs of the scope's stages are declared as artifacts.
func (v Vars) addArtifactPaths(scope *v1alpha1.ExpressionScope) {
	var paths []Path
	for stage, variables := range scope.Stages {
		for name, output := range variables.Outputs {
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

// asArtifactList converts a list to the declared type `artifact`. The list may hold only artifacts and nulls.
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

// coerceToArtifactList is asArtifactList for a list that a person wrote, whose entries may also be locations.
func coerceToArtifactList(list traits.Lister) (ref.Val, error) {
	entries := listEntries(list)
	for i, entry := range entries {
		if TypeOf(entry) != v1alpha1.TypeObject {
			continue
		}
		var err error
		if entries[i], err = locationToArtifact(entry); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i, err)
		}
	}
	return asArtifactList(newList(entries).(traits.Lister))
}

// markArtifactList wraps the expression's result in an artifactList if the result is a list that holds only nulls,
// or nothing, and its entries would have been artifacts. It returns any other result unchanged.
func (e *Expr) markArtifactList(value ref.Val, vars Vars) ref.Val {
	list, isList := value.(traits.Lister)
	if isList && hasOnlyNulls(list) && !ContainsArtifacts(list) && vars.mayGiveArtifacts(e.tree.NativeRep().Expr()) {
		return artifactList{list}
	}
	return value
}

// mayGiveArtifacts reports whether a node's value, or its entries, can come from a place that has artifacts.
func (v Vars) mayGiveArtifacts(node ast.Expr) bool {
	declared, _ := v[artifactsKey].(artifactPaths)
	return slices.ContainsFunc(findOrigins(node, nil), func(origin Path) bool {
		isDeclared := slices.ContainsFunc(declared.paths, func(path Path) bool { return slices.Equal(path, origin) })
		return isDeclared || hasArtifactsAt(v[origin[0]], origin[1:])
	})
}

// IsMapOfMissingArtifacts reports whether a value was rendered as a map of nulls, each of which stands for an artifact.
// That can be told if the map is written out, in YAML or in an expression.
func (v Vars) IsMapOfMissingArtifacts(written v1alpha1.Value, rendered ref.Val) bool {
	entries := slices.Collect(maps.Values(MapEntries(rendered)))
	if len(entries) == 0 || slices.ContainsFunc(entries, func(entry ref.Val) bool { return entry != types.NullValue }) {
		return false
	}
	tree, _ := FromValue(written) // It has been rendered, so it parses.
	var nodes []ast.Expr
	for _, entry := range MapEntries(tree) {
		nodes = append(nodes, syntaxTreeOf(entry))
	}
	if node := syntaxTreeOf(tree); node != nil && node.Kind() == ast.MapKind {
		for _, entry := range node.AsMap().Entries() {
			nodes = append(nodes, entry.AsMapEntry().Value())
		}
	}
	isSomethingElse := func(node ast.Expr) bool { return node == nil || !v.mayGiveArtifacts(node) }
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, isSomethingElse)
}

// syntaxTreeOf returns the syntax tree of a string that consists of one expression, and nil for anything else.
func syntaxTreeOf(value ref.Val) ast.Expr {
	text, _ := value.(types.String)
	if sole := parseSoleExpr(string(text)); sole != nil {
		return sole.tree.NativeRep().Expr()
	}
	return nil
}

// hasArtifactsAt reports whether a value has artifacts at a path. It looks into every entry of a list on the way.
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

// passThroughFunctions lists the functions whose result consists of their operands, or of their operands' entries.
var passThroughFunctions = []string{
	operators.Add, operators.Conditional, "dyn", "or", "orValue", "value", "of", "ofNonZeroValue", "first", "last",
	"slice", "reverse", "distinct", "flatten", "@sortByAssociatedKeys", minByKeysFunction, maxByKeysFunction,
}

// findOrigins returns the paths in the scope that a node's value, or its entries, can come from. For example,
// `stages.a.items.map(i, i.outputs.file)` gives stages.a.items.outputs.file. bound holds the origins of the loop
// variables that are in scope.
func findOrigins(node ast.Expr, bound map[string][]Path) []Path {
	switch node.Kind() {
	case ast.IdentKind:
		if paths, isBound := bound[node.AsIdent()]; isBound {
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
	name := call.FunctionName()
	switch {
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
	const maxOrigins = 64 // Without a limit, each map() in a chain could double their number.
	var paths []Path
	for _, node := range nodes {
		paths = append(paths, findOrigins(node, bound)...)
	}
	slices.SortFunc(paths, slices.Compare)
	paths = slices.CompactFunc(paths, slices.Equal)
	return paths[:min(len(paths), maxOrigins)]
}

// appendField returns copies of the paths, each with one more field at its end.
func appendField(paths []Path, field string) []Path {
	extended := make([]Path, len(paths))
	for i, path := range paths {
		extended[i] = append(slices.Clip(path), field)
	}
	return extended
}
