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

// Tracker follows values through the patches of a pod. One part may give a command and another its
// arguments or variables, so only the finished pod shows what runs each string. A nil Trail follows nothing.
type Tracker struct {
	// sourcesByPath holds, by path, the origins of the strings that have yet to be placed.
	sourcesByPath map[string]valueSource
	sourcesByKey  map[stringKey]valueSource
	// scripts holds, by name, what the containers beside the main one are to run.
	scripts map[string]string
}

// valueSource is where a string that holds a value was written.
type valueSource struct {
	path *field.Path
	text string
	// unquoted is an expression in it that is not wrapped in quote().
	unquoted *expr.Expr
}

// stringKey finds a string again after a patch, which keeps the order of words but not of containers or variables.
type stringKey struct{ container, field, text string }

// NewTracker returns an empty Trail.
func NewTracker() *Tracker {
	return &Tracker{sourcesByPath: map[string]valueSource{}, sourcesByKey: map[stringKey]valueSource{}, scripts: map[string]string{}}
}

// RecordScript records the script, which may be empty, of a container beside the main one.
func (t *Tracker) RecordScript(container, script string) {
	if t != nil {
		t.scripts[container] = script
	}
}

// Guards returns what notes the values that are rendered into the text at a path.
func (t *Tracker) Guards(path *field.Path, text string) []expr.Guard {
	if t == nil {
		return nil
	}
	return []expr.Guard{func(in expr.Insertion) (string, error) {
		switch _, noted := t.sourcesByPath[path.String()]; {
		case in.Expr.OuterFunction == expr.FuncRaw || expr.IsSafeInCode(expr.TypeOf(in.Value)):
		case in.Expr.OuterFunction != expr.FuncQuote:
			t.RecordValue(path, in.Expr)
		case !noted:
			t.sourcesByPath[path.String()] = valueSource{path: path, text: text}
		}
		return in.Text, nil
	}}
}

// RecordValue records that the string at a path holds text from an expression.
func (t *Tracker) RecordValue(path *field.Path, from *expr.Expr) {
	t.sourcesByPath[path.String()] = valueSource{path: path, unquoted: from}
}

// RecordContainer ties what was noted under a path to the container that has been rendered there.
func (t *Tracker) RecordContainer(container *v1alpha1.Container, path *field.Path) {
	if t == nil {
		return
	}
	visitStrings(container, path, func(at *field.Path, where stringKey, _ Usage) {
		if from, noted := t.sourcesByPath[at.String()]; noted {
			t.sourcesByKey[where] = from
		}
	})
	for at := range t.sourcesByPath {
		if strings.HasPrefix(at, path.String()+".") {
			delete(t.sourcesByPath, at)
		}
	}
}

func variableKey(container *v1alpha1.Container, variable corev1.EnvVar) stringKey {
	return stringKey{container.Name, "env " + variable.Name, variable.Value}
}

func visitStrings(container *v1alpha1.Container, path *field.Path, visit func(*field.Path, stringKey, Usage)) {
	for i, variable := range container.Env {
		visit(path.Child("env").Index(i).Child("value"), variableKey(container, variable), Usage{Expanded: true})
	}
	rest := *container
	rest.Env = nil
	WalkContainer(&rest, path, func(at *field.Path, text string, use Usage) string {
		visit(at, stringKey{container.Name, strings.TrimPrefix(at.String(), path.String()), text}, use)
		return text
	})
}

// Check returns the first reason why a value would become code in a pod, whose main container is to run script.
func (t *Tracker) Check(spec *corev1.PodSpec, script string) (err error) {
	if t == nil {
		return nil
	}
	for _, container := range Containers(spec, nil) {
		if container.Script = t.scripts[container.Name]; container.Name == v1alpha1.MainContainer {
			container.Script = script
		}
		carriers := map[string]bool{}
		for _, variable := range container.Env {
			if _, holds := t.sourcesByKey[variableKey(container, variable)]; holds || FindExpandedVariable(variable.Value, carriers) != "" {
				carriers[variable.Name] = true
			}
		}
		visitStrings(container, field.NewPath("containers").Key(container.Name), func(at *field.Path, where stringKey, use Usage) {
			if err != nil || use.Language == NotCode {
				return
			}
			if from, holds := t.sourcesByKey[where]; holds {
				err = from.checkAsCode(use.Language)
			}
			if name := FindExpandedVariable(where.text, carriers); err == nil && use.Expanded && name != "" {
				err = fmt.Errorf("the patched pod's %s: %w", at, ExpansionError(name))
			}
		})
	}
	return err
}

// checkAsCode says why an interpreter must not run the string, if it must not.
func (o valueSource) checkAsCode(language Language) error {
	if o.unquoted != nil {
		return fmt.Errorf("%s: the patched pod runs this, so %s would become code: pass it through env", o.path, o.unquoted)
	}
	if language != Shell {
		return fmt.Errorf("%s: quote() quotes for a shell, but the patched pod runs this with something else: pass the value through env", o.path)
	}
	template, _ := expr.ParseTemplate(o.text) // it has been rendered
	hazards, err := FindQuoteHazards(template)
	for i, e := range template.Exprs() {
		if e.OuterFunction == expr.FuncQuote && (err != nil || hazards[i] != "") {
			return fmt.Errorf("%s: the patched pod runs this, and the quotes of %s may not protect it there: pass it through env", o.path, e)
		}
	}
	return nil
}

var kubeletReference = regexp.MustCompile(`\$\$|\$\(([^)]*)\)`)

// FindExpandedVariable returns the first of the variables that the kubelet would expand in text.
func FindExpandedVariable(text string, variables map[string]bool) string {
	matches := kubeletReference.FindAllStringSubmatch(text, -1)
	if i := slices.IndexFunc(matches, func(match []string) bool { return variables[match[1]] }); i >= 0 {
		return matches[i][1]
	}
	return ""
}

// ExpansionError says that code expands a variable which holds a value.
func ExpansionError(variable string) error {
	return fmt.Errorf(`the kubelet would paste the value of $(%s) into this code: read it from the env instead, as in "$%[1]s"`, variable)
}
