package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// maxShown is the bytes of a value or a definition that a page has, and maxLine those of JSON that is not indented.
	maxShown, maxLine = 16 << 10, 60
	maxArtifacts      = 100
)

// valueView has the text of a value, or a note that stands for it.
type valueView struct{ Name, Text, Note string }

type outputsView struct {
	Values    []valueView
	Artifacts []artifactView
	// More counts the artifacts that are left out.
	More int
}

type artifactView struct {
	Name, FileName string
	Kind           runtree.ArtifactKind
	// Link is empty for a location, which Where then has.
	Size, Link, Where string
}

func valuesOf(values v1alpha1.Values) (views []valueView) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		view := valueView{Name: name}
		switch ref, artifact := value.Ref(), value.Artifact(); {
		case ref != nil:
			view.Note = fmt.Sprintf("a large %s, %s", ref.Type, humanize.IBytes(uint64(ref.Size)))
		case artifact != nil:
			view.Note = "an artifact"
		case bytes.Contains(value.Raw, []byte(`{"`+v1alpha1.KeyArtifact+`"`)):
			view.Note = "several artifacts"
		case value.Raw == nil:
			view.Note = "absent"
		case string(value.Raw) == `""`:
			view.Note = "empty"
		default:
			view.Text = textOf(value)
		}
		views = append(views, view)
	}
	return views
}

func textOf(value v1alpha1.Value) string {
	text := runtree.ValueText(value)
	var indented bytes.Buffer
	if len(text) > maxLine && len(text) < maxShown && value.Raw[0] != '"' && json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return cut(text)
}

func cut(text string) string {
	if len(text) <= maxShown {
		return text
	}
	rest := humanize.IBytes(uint64(len(text) - maxShown))
	return strings.ToValidUTF8(text[:maxShown], "") + "\n… and " + rest + " more, which is not shown here"
}

func asYAML[T any](definition *T) string {
	text, _ := yaml.Marshal(definition) // it was read from JSON
	return cut(string(text))
}

// outputsOf lists as a download whatever the gateway keeps, and the rest as values.
func outputsOf(node *runtree.Node, at address) (view outputsView) {
	values := maps.Clone(node.Outputs())
	maps.DeleteFunc(values, func(_ string, value v1alpha1.Value) bool { return value.Ref() != nil || value.Artifact() != nil })
	artifacts := runtree.OwnArtifacts(node)
	view.Values, view.More = valuesOf(values), max(0, len(artifacts)-maxArtifacts)
	for _, artifact := range artifacts[:len(artifacts)-view.More] {
		_, name, _ := strings.Cut(artifact.Name, ".")
		each := artifactView{Name: name, Kind: artifact.Kind}
		if artifact.Blob == nil {
			each.Where = asYAML(artifact.Location)
		} else {
			each.FileName, each.Size = artifact.FileName, runtree.SizeText(artifact.Size, artifact.Blob)
			each.Link = at.file("artifact", "stage", node.Path, "artifact", artifact.Name)
		}
		view.Artifacts = append(view.Artifacts, each)
	}
	return view
}
