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

// expanded matches the paths of the strings in which the kubelet expands `$(VAR)` and `$$`.
var expanded = regexp.MustCompile(`\.(containers|initContainers)\[\d+\]\.` +
	`((args|command|\w+Probe\.exec\.command)\[\d+\]|env\[\d+\]\.value|volumeMounts\[\d+\]\.subPathExpr)$`)

type renderer struct {
	vars  expr.Vars
	trail *interpolate.Trail
	err   error
}

// Render evaluates the expressions of a patch, and tells trail where their values went. A string
// that is exactly one expression keeps its type, except that a string field takes a number or a
// boolean as text.
func Render(value v1alpha1.Value, path *field.Path, vars expr.Vars, trail *interpolate.Trail) (Patch, error) {
	r := renderer{vars: vars, trail: trail}
	patch, errs := decode(value, path, true, &strictjson.Decoder{Text: r.written})
	if r.refuse(errs); r.err != nil {
		return patch, r.err
	}
	for at, container := range interpolate.Containers(&patch.Spec, path) {
		trail.Place(container, at)
	}
	return patch, nil
}

// written renders a string that stands in the patch.
func (r *renderer) written(text string, typ reflect.Type, path *field.Path) (any, bool) {
	if !expr.HasExpr(text) {
		return nil, false
	}
	var last expr.Insertion
	guards := append(r.trail.Guards(path, text), func(in expr.Insertion) (string, error) {
		last = in
		return in.Text, nil
	})
	use, render := interpolate.Use{Expanded: expanded.MatchString(path.String())}, r.vars.Render
	if use.Expanded {
		render = r.vars.RenderForKubelet
	}
	rendered, err := render(text, guards...)
	if err != nil {
		r.fail(path, err)
		return nil, true
	}
	if template, _ := expr.ParseTemplate(text); template.Only() != nil && (typ.Kind() != reflect.String || !scalar(last.Value)) {
		return r.computed(last, typ, path), true
	}
	r.fitsProcess(rendered, use, path)
	return r.fit(rendered, typ, path, nil), true
}

func scalar(value ref.Val) bool {
	return expr.Harmless(expr.TypeOf(value)) || expr.TypeOf(value) == v1alpha1.TypeString
}

// computed returns the part of a patch that an expression gave. Each string in it is a value.
func (r *renderer) computed(in expr.Insertion, typ reflect.Type, path *field.Path) any {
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
		r.trail.Note(at, in.Expr)
		use := interpolate.Use{Expanded: expanded.MatchString(at.String())}
		if use.Expanded {
			text = expr.DoubleDollars(text)
		}
		r.fitsProcess(text, use, at)
		return text, true
	})
}

func (r *renderer) fit(node any, typ reflect.Type, path *field.Path, text func(string, reflect.Type, *field.Path) (any, bool)) any {
	decoder := strictjson.Decoder{Text: text, Extra: directiveType}
	fitted := decoder.Fit(node, typ, path)
	r.refuse(decoder.Errors)
	return fitted
}

func (r *renderer) fitsProcess(text string, use interpolate.Use, path *field.Path) {
	if use.Expanded {
		r.fail(path, interpolate.FitsProcess(text, use))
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
