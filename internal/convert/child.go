package convert

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// convertChildWorkflow converts an Argo Workflow that is the manifest of a `resource` template.
// The placeholders for the parent's tags pass through the conversion as text.
func (s scope) convertChildWorkflow(root, manifest *source.Node) *source.Node {
	s.log.Warnf(manifest, "the Workflow in this manifest becomes a WorkflowRun, "+
		"which the stage's account needs rights for: consider `uses` in its place")
	object := encode(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       v1alpha1.KindWorkflowRun,
		"metadata":   root.Get("metadata").Tree(nil),
	})
	if root.Has("spec") && s.template.get("resource", "action").Text() == "patch" {
		s.log.Errorf(manifest, "a run's spec cannot be patched, but for suspend, cancel and rerun")
	} else if root.Has("spec") {
		child := s.childObject(root, manifest)
		child.convert()
		child.document.ReportUnread(child.log)
		s.log.Add(child.log)
		object = child.converted[len(child.converted)-1]
	}
	converted, _ := source.ParseEmbedded(string(object), manifest) // JSON that was just encoded always parses.
	return converted
}

// childObject returns the object for a child Workflow. It is kept from pass to pass, with the facts learnt about it.
func (s scope) childObject(root, manifest *source.Node) *inputObject {
	if child := s.children[manifest]; child != nil {
		return child
	}
	child := &inputObject{
		converter: s.converter,
		parent:    s.inputObject,
		document:  root,
		kind:      argoWorkflow,
		name:      root.Get("metadata", "name").Text(),
	}
	child.replaceParentTags(manifest)
	s.children = mergeMaps(s.children, map[*source.Node]*inputObject{manifest: child})
	return child
}

func parentParamName(index int) string { return fmt.Sprint("from_parent_", index) }

// replaceParentTags turns each of the parent's tags in a child's spec into an argument of the child.
// If the parent's value were pasted into the child's inline workflow, any expression in that value would be evaluated.
func (o *inputObject) replaceParentTags(manifest *source.Node) {
	if o.isPlainReference() {
		return
	}
	libraryName := o.ownSpec().Get("workflowTemplateRef", "name")
	spec := o.ownSpec().Tree(func(text *source.Node) any {
		if text == libraryName {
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
	// JSON that was just encoded always parses.
	own, _ := source.ParseEmbedded(fmt.Sprintf(`{"spec": %s}`, encode(spec)), manifest)
	argumentsJSON := fmt.Sprintf(`{"spec": {"arguments": {"parameters": %s}}}`, encode(arguments))
	added, _ := source.ParseEmbedded(argumentsJSON, manifest)
	o.document = source.Merge(source.Merge(own, added), o.document.Without("spec"))
}

// moveParentValues moves the parent's values from the defaults of the child's params to the params of its run.
// Expressions in a default are evaluated, and those in a run's params are not.
func (o *inputObject) moveParentValues(spec *v1alpha1.WorkflowRunSpec) {
	for i, word := range o.parentTags {
		name := parentParamName(i)
		index := slices.IndexFunc(spec.Workflow.Params, func(param v1alpha1.Param) bool { return param.Name == name })
		if index >= 0 {
			spec.Workflow.Params[index].Default = nil
			spec.Params = mergeMaps(spec.Params, v1alpha1.Values{name: *valueOf(word)})
		}
	}
}
