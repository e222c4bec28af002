// Package console decides the commands that the CLI tells a person to run. Each can be pasted into a
// shell, and reaches the cluster that the CLI is using.
package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// Hints words the commands for one cluster.
type Hints struct {
	// Program is how the CLI was called, `windlass` by default.
	Program string
	// Flags choose the cluster. With none, it is the kubeconfig's current one.
	Flags []string
	// DefaultNamespace is the namespace that needs no flag.
	DefaultNamespace string
	// Round is the round that is being looked at, if one was named.
	Round *int32
}

// Windlass is one of the CLI's own commands, about a run.
func (h Hints) Windlass(verb string, run metav1.Object, rest ...string) string {
	if h.Round != nil && slices.Contains([]string{"get", "why", "logs"}, verb) {
		rest = slices.Concat(rest, []string{"--round", strconv.Itoa(int(*h.Round))})
	}
	return h.line(run.GetNamespace(), slices.Concat(strings.Fields(cmp.Or(h.Program, "windlass")), []string{verb, run.GetName()}, rest))
}

// Kubectl is a command about any object.
func (h Hints) Kubectl(namespace string, words ...string) string {
	return h.line(namespace, append([]string{"kubectl"}, words...))
}

// Delete deletes one of Windlass's objects.
func (h Hints) Delete(kind string, object metav1.Object) string {
	if kind == v1alpha1.KindWorkflowRun {
		return h.Windlass("delete", object)
	}
	return h.Kubectl(object.GetNamespace(), "delete", resourceName(kind), object.GetName())
}

// Cancel ends a run or a Stage, and lets `finally` run.
func (h Hints) Cancel(kind string, object metav1.Object) string {
	if kind == v1alpha1.KindWorkflowRun {
		return h.Windlass("stop", object)
	}
	return h.patchStage(object, `{"cancel":"Stop"}`)
}

// Resume lets a suspended run or Stage go on.
func (h Hints) Resume(kind string, object metav1.Object) string {
	if kind == v1alpha1.KindWorkflowRun {
		return h.Windlass("resume", object)
	}
	return h.patchStage(object, `{"suspend":false}`)
}

var blanks = map[v1alpha1.ValueType]string{
	v1alpha1.TypeInteger: "0", v1alpha1.TypeNumber: "0", v1alpha1.TypeBoolean: "false", v1alpha1.TypeArray: "[]", v1alpha1.TypeObject: "{}",
}

// RequiredOutputs returns a blank for each output that an approval must be given.
func RequiredOutputs(stage *v1alpha1.Stage) map[string]string {
	required := map[string]string{}
	for _, output := range runtree.WorkOf(stage).Outputs {
		if output.Value == nil && output.Default == nil && !output.Optional {
			required[output.Name] = blanks[output.Type]
		}
	}
	return required
}

// Answer approves or rejects the stage at a path of a run. The run is nil if a Stage stands alone.
func (h Hints) Answer(run *v1alpha1.WorkflowRun, path string, stage *v1alpha1.Stage, approve bool) string {
	required := RequiredOutputs(stage)
	switch {
	case run == nil && approve:
		outputs, _ := json.Marshal(required) // strings always encode
		return h.patchStage(stage, `{"result":{"phase":"Succeeded","outputs":`+string(outputs)+`}}`)
	case run == nil:
		return h.patchStage(stage, `{"result":{"phase":"Failed"}}`)
	case !approve:
		return h.Windlass("reject", run, path)
	}
	words := []string{path}
	for _, name := range slices.Sorted(maps.Keys(required)) {
		words = append(words, "--set", name+"="+required[name])
	}
	return h.Windlass("approve", run, words...)
}

func (h Hints) patchStage(stage metav1.Object, spec string) string {
	return h.Kubectl(stage.GetNamespace(), "patch", resourceName(v1alpha1.KindStage), stage.GetName(), "--type", "merge", "-p", `{"spec":`+spec+`}`)
}

func resourceName(kind string) string {
	return strings.ToLower(kind) + "s." + v1alpha1.GroupVersion.Group
}

func (h Hints) line(namespace string, words []string) string {
	if namespace != h.DefaultNamespace {
		words = append(words, "-n", namespace)
	}
	words = slices.Concat(words, h.Flags)
	for i, word := range words {
		words[i], _ = syntax.Quote(word, syntax.LangBash) // only NUL cannot be quoted, and no argument holds one
	}
	return strings.Join(words, " ")
}

// ForAction is the command of an action. The node is nil if it is about the whole run.
func (h Hints) ForAction(action runtree.Action, run *v1alpha1.WorkflowRun, node *runtree.Node) string {
	switch action {
	case runtree.ActionApprove, runtree.ActionReject:
		return h.Answer(run, node.Path, node.Stage, action == runtree.ActionApprove)
	case runtree.ActionLogs:
		return h.Windlass(string(action), run, node.Path)
	case runtree.ActionDescribe:
		namespace := run.Namespace
		if place := run.Spec.Execution.Resolve(namespace); place != nil {
			namespace = place.Namespace
		}
		return h.Kubectl(namespace, "describe", "pod", node.Execution.Launch.Name)
	default:
		return h.Windlass(string(action), run)
	}
}
