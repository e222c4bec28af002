package podpatch

import (
	"fmt"
	"reflect"
	"regexp"

	"cel.dev/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// expandedPathPattern matches the paths of the strings in which the kubelet expands `$(VAR)` and `$$`.
var expandedPathPattern = regexp.MustCompile(`\.(containers|initContainers)\[\d+\]\.` +
	`((args|command|\w+Probe\.exec\.command)\[\d+\]|env\[\d+\]\.value|volumeMounts\[\d+\]\.subPathExpr)$`)

// renderer renders one patch. Its methods are called by the decoder and cannot return errors, so it keeps the first.
type renderer struct {
	vars    expr.Vars
	tracker *interpolate.Tracker
	err     error
}

// Render evaluates the expressions in a patch, and records in tracker where their values went. A string that consists
// of one expression is replaced by the result, whatever its type, so an expression can supply a whole list or object.
// A number or a boolean in a string field becomes text.
func Render(value v1alpha1.Value, path *field.Path, vars expr.Vars, tracker *interpolate.Tracker) (Patch, error) {
	r := renderer{vars: vars, tracker: tracker}
	patch, errs := decode(value, path, true, r.renderString)
	r.recordFieldErrors(errs)
	if r.err != nil {
		return patch, r.err
	}
	for containerPath, container := range interpolate.Containers(&patch.Spec, path) {
		tracker.RecordContainer(container, containerPath)
	}
	return patch, nil
}

// renderString is the strictjson.StringHook for the strings that the author wrote.
func (r *renderer) renderString(text string, typ reflect.Type, path *field.Path) (any, bool) {
	if !expr.HasExpr(text) {
		return nil, false
	}
	var lastInsertion expr.Insertion // If the string is one expression, this gives its value before it became text.
	guards := append(r.tracker.Guards(path, text), func(in expr.Insertion) (string, error) {
		lastInsertion = in
		return in.Text, nil
	})
	isExpanded := expandedPathPattern.MatchString(path.String())
	render := r.vars.Render
	if isExpanded {
		render = r.vars.RenderForKubelet
	}
	rendered, err := render(text, guards...)
	if err != nil {
		r.recordError(path, err)
		return nil, true
	}
	template, _ := expr.ParseTemplate(text) // It has just been rendered, so it parses.
	if template.SoleExpr() != nil && (typ.Kind() != reflect.String || !isScalar(lastInsertion.Value)) {
		return r.pruneComputed(lastInsertion, typ, path), true
	}
	if isExpanded {
		r.checkExpandedString(rendered, path)
	}
	return r.prune(rendered, typ, path, nil), true
}

// isScalar reports whether a value is a string, a number or a boolean.
func isScalar(value ref.Val) bool {
	return expr.IsSafeInCode(expr.TypeOf(value)) || expr.TypeOf(value) == v1alpha1.TypeString
}

// pruneComputed checks a part of the patch that one expression has supplied. Every string in it is a value, so it is
// tracked and escaped, and not rendered again.
func (r *renderer) pruneComputed(in expr.Insertion, typ reflect.Type, path *field.Path) any {
	value, err := expr.ToJSON(in.Value)
	var node any
	if err == nil {
		node, err = parseValue(value)
	}
	r.recordError(path, err)
	return r.prune(node, typ, path, func(text string, typ reflect.Type, stringPath *field.Path) (any, bool) {
		if typ.Kind() != reflect.String {
			return nil, false
		}
		r.tracker.RecordValue(stringPath, in.Expr)
		if expandedPathPattern.MatchString(stringPath.String()) {
			text = expr.DoubleDollars(text)
			r.checkExpandedString(text, stringPath)
		}
		return text, true
	})
}

// prune checks a rendered node against the type of its field.
func (r *renderer) prune(node any, typ reflect.Type, path *field.Path, hook strictjson.StringHook) any {
	decoder := strictjson.Decoder{StringHook: hook, ExtraKeyHook: directiveType}
	pruned := decoder.Prune(node, typ, path)
	r.recordFieldErrors(decoder.Errors)
	return pruned
}

// checkExpandedString checks that a process can be given an argument or a variable.
func (r *renderer) checkExpandedString(text string, path *field.Path) {
	r.recordError(path, interpolate.CheckProcessString(text, interpolate.Usage{Expanded: true}))
}

func (r *renderer) recordError(path *field.Path, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", path, err)
	}
}

func (r *renderer) recordFieldErrors(errs field.ErrorList) {
	if len(errs) > 0 && r.err == nil {
		r.err = errs[0]
	}
}
