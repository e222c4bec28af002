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

type renderer struct {
	vars    expr.Vars
	tracker *interpolate.Tracker
	err     error
}

// Render evaluates the expressions of a patch, and tells trail where their values went. A string
// that is exactly one expression keeps its type, except that a string field takes a number or a
// boolean as text.
func Render(value v1alpha1.Value, path *field.Path, vars expr.Vars, trail *interpolate.Tracker) (Patch, error) {
	r := renderer{vars: vars, tracker: trail}
	patch, errs := decode(value, path, true, &strictjson.Decoder{StringHook: r.renderString})
	if r.refuse(errs); r.err != nil {
		return patch, r.err
	}
	for at, container := range interpolate.Containers(&patch.Spec, path) {
		trail.RecordContainer(container, at)
	}
	return patch, nil
}

// renderString renders a string that stands in the patch.
func (r *renderer) renderString(text string, typ reflect.Type, path *field.Path) (any, bool) {
	if !expr.HasExpr(text) {
		return nil, false
	}
	var last expr.Insertion
	guards := append(r.tracker.Guards(path, text), func(in expr.Insertion) (string, error) {
		last = in
		return in.Text, nil
	})
	use, render := interpolate.Usage{Expanded: expandedPathPattern.MatchString(path.String())}, r.vars.Render
	if use.Expanded {
		render = r.vars.RenderForKubelet
	}
	rendered, err := render(text, guards...)
	if err != nil {
		r.fail(path, err)
		return nil, true
	}
	if template, _ := expr.ParseTemplate(text); template.SoleExpr() != nil && (typ.Kind() != reflect.String || !isScalar(last.Value)) {
		return r.fitComputed(last, typ, path), true
	}
	r.checkProcessString(rendered, use, path)
	return r.fit(rendered, typ, path, nil), true
}

func isScalar(value ref.Val) bool {
	return expr.IsSafeInCode(expr.TypeOf(value)) || expr.TypeOf(value) == v1alpha1.TypeString
}

// fitComputed returns the part of a patch that an expression gave. Each string in it is a value.
func (r *renderer) fitComputed(in expr.Insertion, typ reflect.Type, path *field.Path) any {
	value, err := expr.ToJSON(in.Value)
	var node any
	if err == nil {
		node, err = parse(value)
	}
	r.fail(path, err)
	return r.fit(node, typ, path, func(text string, typ reflect.Type, at *field.Path) (any, bool) {
		if typ.Kind() != reflect.String {
			return nil, false
		}
		r.tracker.RecordValue(at, in.Expr)
		use := interpolate.Usage{Expanded: expandedPathPattern.MatchString(at.String())}
		if use.Expanded {
			text = expr.DoubleDollars(text)
		}
		r.checkProcessString(text, use, at)
		return text, true
	})
}

func (r *renderer) fit(node any, typ reflect.Type, path *field.Path, text func(string, reflect.Type, *field.Path) (any, bool)) any {
	decoder := strictjson.Decoder{StringHook: text, ExtraKeyHook: directiveType}
	fitted := decoder.Prune(node, typ, path)
	r.refuse(decoder.Errors)
	return fitted
}

func (r *renderer) checkProcessString(text string, use interpolate.Usage, path *field.Path) {
	if use.Expanded {
		r.fail(path, interpolate.CheckProcessString(text, use))
	}
}

func (r *renderer) fail(path *field.Path, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", path, err)
	}
}

func (r *renderer) refuse(errs field.ErrorList) {
	if errs != nil && r.err == nil {
		r.err = errs[0]
	}
}
