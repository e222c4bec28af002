package interpolate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Trail follows values through the patches of a pod. One part may give a command and another its
// arguments or variables, so only the finished pod shows what runs each string. A nil Trail follows nothing.
type Trail struct {
	// rendered holds, by path, the origins of the strings that have yet to be placed.
	rendered map[string]origin
	placed   map[place]origin
	// scripts holds, by name, what the containers beside the main one are to run.
	scripts map[string]string
}

// origin is where a string that holds a value was written.
type origin struct {
	path *field.Path
	text string
	// bare is an expression in it that is not wrapped in quote().
	bare *expr.Expr
}

// place finds a string again after a patch, which keeps the order of words but not of containers or variables.
type place struct{ container, field, text string }

// NewTrail returns an empty Trail.
func NewTrail() *Trail {
	return &Trail{rendered: map[string]origin{}, placed: map[place]origin{}, scripts: map[string]string{}}
}

// Runs records the script, which may be empty, of a container beside the main one.
func (t *Trail) Runs(container, script string) {
	if t != nil {
		t.scripts[container] = script
	}
}

// Guards returns what notes the values that are rendered into the text at a path.
func (t *Trail) Guards(path *field.Path, text string) []expr.Guard {
	if t == nil {
		return nil
	}
	return []expr.Guard{func(in expr.Insertion) (string, error) {
		switch _, noted := t.rendered[path.String()]; {
		case in.Expr.Wrapper == expr.Raw || expr.Harmless(expr.TypeOf(in.Value)):
		case in.Expr.Wrapper != expr.Quote:
			t.Note(path, in.Expr)
		case !noted:
			t.rendered[path.String()] = origin{path: path, text: text}
		}
		return in.Text, nil
	}}
}

// Note records that the string at a path holds text from an expression.
func (t *Trail) Note(path *field.Path, from *expr.Expr) {
	t.rendered[path.String()] = origin{path: path, bare: from}
}

// Place ties what was noted under a path to the container that has been rendered there.
func (t *Trail) Place(container *v1alpha1.Container, path *field.Path) {
	if t == nil {
		return
	}
	places(container, path, func(at *field.Path, where place, _ Use) {
		if from, noted := t.rendered[at.String()]; noted {
			t.placed[where] = from
		}
	})
	for at := range t.rendered {
		if strings.HasPrefix(at, path.String()+".") {
			delete(t.rendered, at)
		}
	}
}

func variablePlace(container *v1alpha1.Container, variable corev1.EnvVar) place {
	return place{container.Name, "env " + variable.Name, variable.Value}
}

func places(container *v1alpha1.Container, path *field.Path, visit func(*field.Path, place, Use)) {
	for i, variable := range container.Env {
		visit(path.Child("env").Index(i).Child("value"), variablePlace(container, variable), Use{Expanded: true})
	}
	rest := *container
	rest.Env = nil
	Walk(&rest, path, func(at *field.Path, text string, use Use) string {
		visit(at, place{container.Name, strings.TrimPrefix(at.String(), path.String()), text}, use)
		return text
	})
}

// Check returns the first reason why a value would become code in a pod, whose main container is to run script.
func (t *Trail) Check(spec *corev1.PodSpec, script string) (err error) {
	if t == nil {
		return nil
	}
	for _, container := range Containers(spec, nil) {
		if container.Script = t.scripts[container.Name]; container.Name == v1alpha1.MainContainer {
			container.Script = script
		}
		carriers := map[string]bool{}
		for _, variable := range container.Env {
			if _, holds := t.placed[variablePlace(container, variable)]; holds || Expands(variable.Value, carriers) != "" {
				carriers[variable.Name] = true
			}
		}
		places(container, field.NewPath("containers").Key(container.Name), func(at *field.Path, where place, use Use) {
			if err != nil || use.Language == Data {
				return
			}
			if from, holds := t.placed[where]; holds {
				err = from.asCode(use.Language)
			}
			if name := Expands(where.text, carriers); err == nil && use.Expanded && name != "" {
				err = fmt.Errorf("the patched pod's %s: %w", at, PasteError(name))
			}
		})
	}
	return err
}

// asCode says why an interpreter must not run the string, if it must not.
func (o origin) asCode(language Language) error {
	if o.bare != nil {
		return fmt.Errorf("%s: the patched pod runs this, so %s would become code: pass it through env", o.path, o.bare)
	}
	if language != Shell {
		return fmt.Errorf("%s: quote() quotes for a shell, but the patched pod runs this with something else: pass the value through env", o.path)
	}
	template, _ := expr.ParseTemplate(o.text) // it has been rendered
	hazards, err := QuoteHazards(template)
	for i, e := range template.Exprs() {
		if e.Wrapper == expr.Quote && (err != nil || hazards[i] != "") {
			return fmt.Errorf("%s: the patched pod runs this, and the quotes of %s may not protect it there: pass it through env", o.path, e)
		}
	}
	return nil
}

var kubeletReference = regexp.MustCompile(`\$\$|\$\(([^)]*)\)`)

// Expands returns the first of the variables that the kubelet would expand in text.
func Expands(text string, variables map[string]bool) string {
	matches := kubeletReference.FindAllStringSubmatch(text, -1)
	if i := slices.IndexFunc(matches, func(match []string) bool { return variables[match[1]] }); i >= 0 {
		return matches[i][1]
	}
	return ""
}

// PasteError says that code expands a variable which holds a value.
func PasteError(variable string) error {
	return fmt.Errorf(`the kubelet would paste the value of $(%s) into this code: read it from the env instead, as in "$%[1]s"`, variable)
}
