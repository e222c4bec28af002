package convert

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// convertChildWorkflow converts a Workflow that a resource template acts on. The words that stand for tags pass through as text.
func (s scope) convertChildWorkflow(root, written *source.Node) *source.Node {
	s.log.Warnf(written, "the Workflow in this manifest becomes a WorkflowRun, which the stage's account needs rights for: consider `uses` in its place")
	object := encode(map[string]any{"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.KindWorkflowRun, "metadata": root.Get("metadata").Tree(nil)})
	if root.Has("spec") && s.template.get("resource", "action").Text() == "patch" {
		s.log.Errorf(written, "a run's spec cannot be patched, but for suspend, cancel and rerun")
	} else if root.Has("spec") {
		if s.children[written] == nil {
			child := &inputObject{converter: s.converter, parent: s.inputObject, document: root, kind: argoWorkflow, name: root.Get("metadata", "name").Text()}
			child.replaceParentTags(written)
			s.children = mergeMaps(s.children, map[*source.Node]*inputObject{written: child})
		}
		child := s.children[written]
		child.convert()
		child.document.ReportUnread(child.log)
		s.log.Add(child.log)
		object = child.converted[len(child.converted)-1]
	}
	converted, _ := source.ParseEmbedded(string(object), written) // it is JSON
	return converted
}

func parentParamName(index int) string { return fmt.Sprint("from_parent_", index) }

// replaceParentTags makes an argument of each of the parent's tags in the spec. Pasted into an inline workflow, a value would be read for expressions.
func (o *inputObject) replaceParentTags(written *source.Node) {
	if o.isPlainReference() {
		return
	}
	library := o.ownSpec().Get("workflowTemplateRef", "name")
	spec := o.ownSpec().Tree(func(text *source.Node) any {
		if text == library {
			return text.Text()
		}
		return translate.ReplacePlaceholders(text.Text(), func(word string) string {
			if !slices.Contains(o.parentTags, word) {
				o.parentTags = append(o.parentTags, word)
			}
			return "{{workflow.parameters." + parentParamName(slices.Index(o.parentTags, word)) + "}}"
		})
	})
	if o.parentTags == nil {
		return
	}
	var arguments []map[string]string
	for i, word := range o.parentTags {
		arguments = append(arguments, map[string]string{"name": parentParamName(i), "value": word})
	}
	// Both are JSON.
	own, _ := source.ParseEmbedded(fmt.Sprintf(`{"spec": %s}`, encode(spec)), written)
	added, _ := source.ParseEmbedded(fmt.Sprintf(`{"spec": {"arguments": {"parameters": %s}}}`, encode(arguments)), written)
	o.document = source.Merge(source.Merge(own, added), o.document.Without("spec"))
}

// moveParentValues moves what the parent gives from the defaults, which are evaluated, to the run's params, which are not.
func (o *inputObject) moveParentValues(spec *v1alpha1.WorkflowRunSpec) {
	for i, word := range o.parentTags {
		at := slices.IndexFunc(spec.Workflow.Params, func(param v1alpha1.Param) bool { return param.Name == parentParamName(i) })
		if at >= 0 {
			spec.Workflow.Params[at].Default = nil
			spec.Params = mergeMaps(spec.Params, v1alpha1.Values{parentParamName(i): *valueOf(word)})
		}
	}
}
