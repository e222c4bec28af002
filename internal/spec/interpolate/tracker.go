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

// Tracker makes sure that no value becomes code in a pod that has patches. One patch may supply `sh -c` and another
// the arguments, so only the finished pod shows which strings are code.
//
// The pod workload renders each string with Guards, calls RecordContainer for each rendered container, and calls
// Check once it has applied all the patches. A pod without patches uses a nil *Tracker, which does nothing.
type Tracker struct {
	// sourcesByPath holds the strings that have been rendered, until RecordContainer moves them to sourcesByKey.
	sourcesByPath map[string]valueSource
	sourcesByKey  map[stringKey]valueSource
	// scripts holds the script of each container other than the main one, by the container's name.
	scripts map[string]string
}

// valueSource says where a string that holds a value was written in the manifest.
type valueSource struct {
	path *field.Path
	// unquoted is an expression in the string that is not wrapped in quote(), if there is one.
	unquoted *expr.Expr
	// text is the string before rendering. It is set only if unquoted is nil.
	text string
}

// stringKey identifies a string of a container both before and after a patch. A field path would not do, because a
// patch can reorder containers and variables. It does keep the order of a command's words.
type stringKey struct{ container, field, text string }

// NewTracker returns an empty Tracker.
func NewTracker() *Tracker {
	return &Tracker{
		sourcesByPath: map[string]valueSource{},
		sourcesByKey:  map[stringKey]valueSource{},
		scripts:       map[string]string{},
	}
}

// RecordScript records the script, which may be empty, of a container other than the main one.
func (t *Tracker) RecordScript(container, script string) {
	if t != nil {
		t.scripts[container] = script
	}
}

// Guards returns the guards to render the text at path with. They change nothing, and only record the values.
func (t *Tracker) Guards(path *field.Path, text string) []expr.Guard {
	if t == nil {
		return nil
	}
	return []expr.Guard{func(in expr.Insertion) (string, error) {
		_, isRecorded := t.sourcesByPath[path.String()]
		switch {
		case in.Expr.OuterFunction == expr.FuncRaw || expr.IsSafeInCode(expr.TypeOf(in.Value)):
			// This value is allowed in code.
		case in.Expr.OuterFunction != expr.FuncQuote:
			t.RecordValue(path, in.Expr)
		case !isRecorded:
			t.sourcesByPath[path.String()] = valueSource{path: path, text: text}
		}
		return in.Text, nil
	}}
}

// RecordValue records that the string at path holds the unquoted result of an expression.
func (t *Tracker) RecordValue(path *field.Path, source *expr.Expr) {
	t.sourcesByPath[path.String()] = valueSource{path: path, unquoted: source}
}

// RecordContainer takes the container that has been rendered at path. It files the values that were recorded under
// that path by their stringKey, so that Check can find them after the patches.
func (t *Tracker) RecordContainer(container *v1alpha1.Container, path *field.Path) {
	if t == nil {
		return
	}
	visitStrings(container, path, func(stringPath *field.Path, key stringKey, _ Usage) {
		if source, found := t.sourcesByPath[stringPath.String()]; found {
			t.sourcesByKey[key] = source
		}
	})
	for recordedPath := range t.sourcesByPath {
		if strings.HasPrefix(recordedPath, path.String()+".") {
			delete(t.sourcesByPath, recordedPath)
		}
	}
}

func variableKey(container *v1alpha1.Container, variable corev1.EnvVar) stringKey {
	return stringKey{container.Name, "env " + variable.Name, variable.Value}
}

// visitStrings is WalkContainer, but gives the key of each string instead of its text.
func visitStrings(container *v1alpha1.Container, path *field.Path, visit func(*field.Path, stringKey, Usage)) {
	for i, variable := range container.Env {
		visit(path.Child("env").Index(i).Child("value"), variableKey(container, variable), Usage{Expanded: true})
	}
	withoutEnv := *container
	withoutEnv.Env = nil
	WalkContainer(&withoutEnv, path, func(stringPath *field.Path, text string, usage Usage) string {
		relativePath := strings.TrimPrefix(stringPath.String(), path.String())
		visit(stringPath, stringKey{container.Name, relativePath, text}, usage)
		return text
	})
}

// Check returns an error if a recorded value would become code in the finished pod. mainScript is the script of the
// main container, which is added to the pod only after the patches.
func (t *Tracker) Check(spec *corev1.PodSpec, mainScript string) error {
	if t == nil {
		return nil
	}
	for _, container := range Containers(spec, nil) {
		container.Script = t.scripts[container.Name]
		if container.Name == v1alpha1.MainContainer {
			container.Script = mainScript
		}
		if err := t.checkContainer(container); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tracker) checkContainer(container *v1alpha1.Container) error {
	variablesWithValues := map[string]bool{}
	for _, variable := range container.Env {
		_, hasValue := t.sourcesByKey[variableKey(container, variable)]
		if hasValue || FindExpandedVariable(variable.Value, variablesWithValues) != "" {
			variablesWithValues[variable.Name] = true
		}
	}
	var firstErr error
	containerPath := field.NewPath("containers").Key(container.Name)
	visitStrings(container, containerPath, func(path *field.Path, key stringKey, usage Usage) {
		if firstErr != nil || usage.Language == NotCode {
			return
		}
		if source, hasValue := t.sourcesByKey[key]; hasValue {
			firstErr = source.checkAsCode(usage.Language)
		}
		variable := FindExpandedVariable(key.text, variablesWithValues)
		if firstErr == nil && usage.Expanded && variable != "" {
			firstErr = fmt.Errorf("the patched pod's %s: %w", path, ExpansionError(variable))
		}
	})
	return firstErr
}

// checkAsCode returns an error if it is not safe for an interpreter to run the string.
func (s valueSource) checkAsCode(language Language) error {
	if s.unquoted != nil {
		return fmt.Errorf("%s: the patched pod runs this, so %s would become code: pass it through env",
			s.path, s.unquoted)
	}
	if language != Shell {
		return fmt.Errorf("%s: quote() quotes for a shell, but the patched pod runs this with something else: "+
			"pass the value through env", s.path)
	}
	template, _ := expr.ParseTemplate(s.text) // The text has been rendered, so it parses.
	hazards, err := FindQuoteHazards(template)
	for i, e := range template.Exprs() {
		if e.OuterFunction == expr.FuncQuote && (err != nil || hazards[i] != "") {
			return fmt.Errorf("%s: the patched pod runs this, and the quotes of %s may not protect it there: "+
				"pass it through env", s.path, e)
		}
	}
	return nil
}

// kubeletReference matches an escaped dollar sign, or a `$(VAR)` with the name captured.
var kubeletReference = regexp.MustCompile(`\$\$|\$\(([^)]*)\)`)

// FindExpandedVariable returns the first of the variables that the kubelet would expand in text, or "".
func FindExpandedVariable(text string, variables map[string]bool) string {
	matches := kubeletReference.FindAllStringSubmatch(text, -1)
	if i := slices.IndexFunc(matches, func(match []string) bool { return variables[match[1]] }); i >= 0 {
		return matches[i][1]
	}
	return ""
}

// ExpansionError returns the error for code that contains `$(VAR)`, where the variable holds a value.
func ExpansionError(variable string) error {
	return fmt.Errorf(
		`the kubelet would paste the value of $(%s) into this code: read it from the env instead, as in "$%[1]s"`,
		variable)
}
