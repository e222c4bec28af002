// Package kubectl decides the commands that the CLI tells a person to run. Each can be pasted into a
// shell, and reaches the cluster that the CLI is using.
package kubectl

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/api/v1alpha1"
)

// Flags choose the cluster. With none, it is kubectl's current one.
type Flags []string

// Delete deletes one of Windlass's objects.
func (f Flags) Delete(kind string, object metav1.Object) string {
	return f.command("delete", kind, object)
}

// Cancel ends a run or a Stage, and lets `finally` run.
func (f Flags) Cancel(kind string, object metav1.Object) string {
	return f.patch(kind, object, `{"cancel":"Stop"}`)
}

// Resume lets a suspended run or Stage go on.
func (f Flags) Resume(kind string, object metav1.Object) string {
	return f.patch(kind, object, `{"suspend":false}`)
}

// Answer gives an approval its result.
func (f Flags) Answer(stage metav1.Object, result v1alpha1.Result) string {
	text, _ := json.Marshal(result) // its values are JSON already
	return f.patch(v1alpha1.KindStage, stage, `{"result":`+string(text)+`}`)
}

func (f Flags) patch(kind string, object metav1.Object, spec string) string {
	return f.command("patch", kind, object, "--type", "merge", "-p", `{"spec":`+spec+`}`)
}

func (f Flags) command(verb, kind string, object metav1.Object, rest ...string) string {
	resource := strings.ToLower(kind) + "s." + v1alpha1.GroupVersion.Group
	words := slices.Concat([]string{"kubectl", verb, "-n", object.GetNamespace(), resource, object.GetName()}, f, rest)
	for i, word := range words {
		words[i], _ = syntax.Quote(word, syntax.LangBash) // only NUL cannot be quoted, and no argument holds one
	}
	return strings.Join(words, " ")
}
