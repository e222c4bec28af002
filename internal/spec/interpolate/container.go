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

// MaxProcessString is Linux's limit, in bytes, on one argument or one environment variable of a process.
const MaxProcessString = 128 << 10

// Usage says how a string of a container is used.
type Usage struct {
	// Language is that of the interpreter that runs the string, or NotCode.
	Language Language
	// Expanded is true if the kubelet expands `$(VAR)` and `$$` in the string.
	Expanded bool
}

// CheckProcessString returns an error if a rendered string cannot be passed to a process.
func CheckProcessString(text string, usage Usage) error {
	size := len(text)
	if usage.Expanded {
		size -= strings.Count(text, "$$")
	}
	if size >= MaxProcessString {
		return fmt.Errorf("%d bytes is over the limit of 128 KiB for a variable, an argument or a script: "+
			"the stage's own container can take the value as a file, under inputs", size)
	}
	if strings.ContainsRune(text, 0) {
		return errors.New("a process cannot be given a NUL byte: encode the value, as in base64.encode(bytes(VALUE))")
	}
	return nil
}

// Visitor is called with each string, and returns the text that replaces it.
type Visitor func(path *field.Path, text string, usage Usage) string

// WalkContainer visits the strings of a container. It writes to the container only where visit changes a string.
func WalkContainer(container *v1alpha1.Container, path *field.Path, visit Visitor) {
	w := walker{visit: visit, usages: map[*string]Usage{&container.Script: {Language: scriptLanguage(container)}}}
	if container.Script == "" {
		w.markCommand(true, container.Command, container.Args)
	} else { // The arguments go to the script, so none of them is code.
		w.markCommand(true, container.Command)
		w.markExpanded(container.Args)
	}
	for i := range container.Env {
		w.usages[&container.Env[i].Value] = Usage{Expanded: true}
	}
	for i := range container.VolumeMounts {
		w.usages[&container.VolumeMounts[i].SubPathExpr] = Usage{Expanded: true}
	}
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe, container.StartupProbe} {
		if probe != nil && probe.Exec != nil {
			w.markCommand(true, probe.Exec.Command)
		}
	}
	if container.Lifecycle != nil {
		for _, hook := range []*corev1.LifecycleHandler{container.Lifecycle.PostStart, container.Lifecycle.PreStop} {
			if hook != nil && hook.Exec != nil {
				w.markCommand(false, hook.Exec.Command) // The kubelet does not expand a hook's command.
			}
		}
	}
	w.walk(reflect.ValueOf(container), path)
}

// WalkData visits the strings of a value in which nothing is expanded or run, such as a volume.
func WalkData[T any](value *T, path *field.Path, visit Visitor) {
	w := walker{visit: visit}
	w.walk(reflect.ValueOf(value), path)
}

// walker finds strings by reflection, so that it also covers the fields that Kubernetes adds in the future.
type walker struct {
	visit Visitor
	// usages holds the strings that are not plain data, by their addresses.
	usages map[*string]Usage
}

func (w *walker) markExpanded(words []string) {
	for i := range words {
		w.usages[&words[i]] = Usage{Expanded: true}
	}
}

// markCommand records the usage of each word of a command line. The line may be split over several lists, such as
// `command` and `args`.
func (w *walker) markCommand(expanded bool, lists ...[]string) {
	languages := findCodeArguments(slices.Concat(lists...))
	position := 0
	for _, words := range lists {
		for i := range words {
			w.usages[&words[i]] = Usage{Expanded: expanded, Language: languages[position]}
			position++
		}
	}
}

func (w *walker) walk(value reflect.Value, path *field.Path) {
	switch value.Kind() { //nolint:exhaustive // The other kinds hold no strings.
	case reflect.String:
		pointer, _ := reflect.TypeAssert[*string](value.Addr()) // It is nil for a named string type, which is data.
		replaced := w.visit(path, value.String(), w.usages[pointer])
		if replaced != value.String() {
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
		for structField, fieldValue := range value.Fields() {
			w.walkField(structField, fieldValue, path)
		}
	}
}

// walkField walks one field of a struct. An inlined field has no JSON name, and adds nothing to the path.
func (w *walker) walkField(structField reflect.StructField, value reflect.Value, path *field.Path) {
	if !structField.IsExported() || value.IsZero() {
		return
	}
	if name, _, _ := strings.Cut(structField.Tag.Get("json"), ","); name != "" {
		path = path.Child(name)
	}
	w.walk(value, path)
}

// walkMap visits the values of a map of strings, in the order of its keys.
func (w *walker) walkMap(value reflect.Value, path *field.Path) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		text := value.MapIndex(key).String()
		replaced := w.visit(path.Child(key.String()), text, Usage{})
		if replaced != text {
			value.SetMapIndex(key, reflect.ValueOf(replaced).Convert(value.Type().Elem()))
		}
	}
}
