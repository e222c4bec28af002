// Package interpolate decides, for each string of a container, what will read it: nothing, the kubelet's
// `$(VAR)` expansion, or an interpreter. Admission and rendering both go by it.
package interpolate

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// MaxProcessString is Linux's limit on one argument or one variable.
const MaxProcessString = 128 << 10

// Usage is what reads a string.
type Usage struct {
	// Language is that of the interpreter that runs the string, if one does.
	Language Language
	// Expanded is true if the kubelet expands `$(VAR)` and `$$` in it.
	Expanded bool
}

// CheckProcessString checks that a process can be given a rendered string.
func CheckProcessString(text string, use Usage) error {
	size := len(text)
	if use.Expanded {
		size -= strings.Count(text, "$$")
	}
	if size >= MaxProcessString {
		return fmt.Errorf("%d bytes is over the limit of 128 KiB for a variable, an argument or a script: pass the value as a file, under inputs", size)
	}
	if strings.ContainsRune(text, 0) {
		return errors.New("a process cannot be given a NUL byte: encode the value, with base64.encode() for example")
	}
	return nil
}

// Visitor is given each string of a container, and returns what should stand there.
type Visitor func(path *field.Path, text string, use Usage) string

// WalkContainer visits the strings of a container. It writes to the container only where visit changes one.
func WalkContainer(container *v1alpha1.Container, path *field.Path, visit Visitor) {
	w := walker{visit: visit, uses: map[*string]Usage{&container.Script: {Language: scriptLanguage(container)}}}
	if container.Script == "" {
		w.markCommand(true, container.Command, container.Args)
	} else {
		w.markCommand(true, container.Command)
		w.markExpanded(container.Args)
	}
	for i := range container.Env {
		w.uses[&container.Env[i].Value] = Usage{Expanded: true}
	}
	for i := range container.VolumeMounts {
		w.uses[&container.VolumeMounts[i].SubPathExpr] = Usage{Expanded: true}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil && probe.Exec != nil {
			w.markCommand(true, probe.Exec.Command)
		}
	}
	if container.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{container.Lifecycle.PostStart, container.Lifecycle.PreStop} {
			if hook != nil && hook.Exec != nil {
				w.markCommand(false, hook.Exec.Command)
			}
		}
	}
	w.walk(reflect.ValueOf(container), path)
}

type walker struct {
	visit Visitor
	uses  map[*string]Usage
}

func (w *walker) markExpanded(words []string) {
	for i := range words {
		w.uses[&words[i]] = Usage{Expanded: true}
	}
}

// markCommand marks the words of one command line, which may be given in several lists.
func (w *walker) markCommand(expanded bool, lists ...[]string) {
	languages := findCodeArguments(slices.Concat(lists...))
	position := 0
	for _, words := range lists {
		for i := range words {
			w.uses[&words[i]] = Usage{Expanded: expanded, Language: languages[position]}
			position++
		}
	}
}

func (w *walker) walk(value reflect.Value, path *field.Path) {
	switch value.Kind() { //nolint:exhaustive // the other kinds hold no strings
	case reflect.String:
		pointer, _ := reflect.TypeAssert[*string](value.Addr())
		if replaced := w.visit(path, value.String(), w.uses[pointer]); replaced != value.String() {
			value.SetString(replaced)
		}
	case reflect.Pointer:
		if !value.IsNil() {
			w.walk(value.Elem(), path)
		}
	case reflect.Slice:
		for i := range value.Len() {
			w.walk(value.Index(i), path.Index(i))
		}
	case reflect.Map:
		if value.Type().Elem().Kind() == reflect.String {
			w.walkMap(value, path)
		}
	case reflect.Struct:
		for member, memberValue := range value.Fields() {
			w.walkMember(member, memberValue, path)
		}
	}
}

func (w *walker) walkMember(member reflect.StructField, value reflect.Value, path *field.Path) {
	if !member.IsExported() || value.IsZero() {
		return
	}
	if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
		path = path.Child(name)
	}
	w.walk(value, path)
}

// walkMap visits a map of strings.
func (w *walker) walkMap(value reflect.Value, path *field.Path) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		text := value.MapIndex(key).String()
		if replaced := w.visit(path.Child(key.String()), text, Usage{}); replaced != text {
			value.SetMapIndex(key, reflect.ValueOf(replaced).Convert(value.Type().Elem()))
		}
	}
}
