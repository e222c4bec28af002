package convert

import (
	"slices"

	"windlass.dev/windlass/internal/convert/source"
	"windlass.dev/windlass/internal/convert/translate"
)

// embeddedYAML is YAML within a string that may hold tags, such as a podSpecPatch or a resource's manifest.
type embeddedYAML struct {
	*converter
	masked translate.Masked
	// root is nil if the tags determine the document's structure, so that it can be parsed only in a run.
	root *source.Node
}

func (s scope) parseEmbedded(node *source.Node) embeddedYAML {
	s.currentNode = node
	masked, err := translate.Mask(node.Text(), s)
	s.reportError(node, err)
	document := embeddedYAML{converter: s.converter, masked: masked}
	root, err := source.ParseEmbedded(masked.Text, node)
	switch {
	case err != nil && !masked.HasTags(masked.Text):
		s.log.Errorf(node, "%s: %v", node.Key, err)
	case err == nil && (root.IsMap() || root.IsList()) && !document.hasTagInKey(root):
		document.root = root
	}
	return document
}

// hasTagInKey reports whether any key within the node holds a tag.
func (e embeddedYAML) hasTagInKey(node *source.Node) bool {
	if node.IsList() {
		return slices.ContainsFunc(node.Items(), e.hasTagInKey)
	}
	return slices.ContainsFunc(node.Keys(), func(key string) bool {
		return e.masked.HasTags(key) || e.hasTagInKey(node.Get(key))
	})
}

// alwaysText lists the fields that hold a string even if it looks like a number.
var alwaysText = []string{
	"name", "generateName", "namespace", "uid", "image", "value", "kind", "apiVersion", "cpu", "memory", "storage",
}

// scalar converts a string of the document.
// Argo substitutes a tag before it parses the YAML, so a tag without quotes has whatever type its value looks like.
func (e embeddedYAML) scalar(node *source.Node) any {
	value := e.masked.Fill(e.textWithImageReplaced(node))
	if node.Plain && e.masked.IsTag(node.Text()) && !slices.Contains(alwaysText, node.Key) {
		return value.AsYAMLScalar().Typed()
	}
	return value.Argument()
}
