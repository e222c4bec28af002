package convert

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// child converts a Workflow that a resource template acts on. The words that stand for tags pass through as text.
func (s scope) child(root, written *source.Node) *source.Node {
	s.log.Warnf(written, "the Workflow in this manifest becomes a WorkflowRun, which the stage's account needs rights for: consider `uses` in its place")
	object := encode(map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.KindWorkflowRun, "metadata": root.Get("metadata").Tree(nil)})
	if root.Has("spec") && s.template.get("resource", "action").Text() == "patch" {
		s.log.Errorf(written, "a run's spec cannot be patched, but for suspend, cancel and rerun")
	} else if root.Has("spec") {
		if s.children[written] == nil {
			child := &unit{converter: s.converter, parent: s.unit, document: root, kind: argoWorkflow, name: root.Get("metadata", "name").Text()}
			child.inherit(written)
			s.children = merged(s.children, map[*source.Node]*unit{written: child})
		}
		child := s.children[written]
		child.convert()
		child.document.Unread(child.log)
		s.log.Add(child.log)
		object = child.objects[len(child.objects)-1]
	}
	converted, _ := source.Embedded(string(object), written) // it is JSON
	return converted
}

func inheritedName(index int) string { return fmt.Sprint("from_parent_", index) }

// inherit makes an argument of each of the parent's tags in the spec. Pasted into an inline workflow, a value would be read for expressions.
func (u *unit) inherit(written *source.Node) {
	if u.onlyRefers() {
		return
	}
	library := u.ownSpec().Get("workflowTemplateRef", "name")
	spec := u.ownSpec().Tree(func(text *source.Node) any {
		if text == library {
			return text.Text()
		}
		return translate.ReplaceStandIns(text.Text(), func(word string) string {
			if !slices.Contains(u.inherited, word) {
				u.inherited = append(u.inherited, word)
			}
			return "{{workflow.parameters." + inheritedName(slices.Index(u.inherited, word)) + "}}"
		})
	})
	if u.inherited == nil {
		return
	}
	var arguments []map[string]string
	for i, word := range u.inherited {
		arguments = append(arguments, map[string]string{"name": inheritedName(i), "value": word})
	}
	// Both are JSON.
	own, _ := source.Embedded(fmt.Sprintf(`{"spec": %s}`, encode(spec)), written)
	added, _ := source.Embedded(fmt.Sprintf(`{"spec": {"arguments": {"parameters": %s}}}`, encode(arguments)), written)
	u.document = source.Merge(source.Merge(own, added), u.document.Without("spec"))
}

// handOver moves what the parent gives from the defaults, which are evaluated, to the run's params, which are not.
func (u *unit) handOver(spec *v1alpha1.WorkflowRunSpec) {
	for i, word := range u.inherited {
		at := slices.IndexFunc(spec.Workflow.Params, func(param v1alpha1.Param) bool { return param.Name == inheritedName(i) })
		if at >= 0 {
			spec.Workflow.Params[at].Default = nil
			spec.Params = merged(spec.Params, v1alpha1.Values{inheritedName(i): *valueOf(word)})
		}
	}
}
