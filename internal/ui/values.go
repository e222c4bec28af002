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
	// maxShownBytes is how much of a value, a definition or a line of a log is put on a page.
	maxShownBytes = 16 << 10
	// maxInlineLength is how many characters of a value are shown on one line.
	maxInlineLength = 60
	// maxArtifactsShown is how many of a stage's artifacts are listed.
	maxArtifactsShown = 100
)

// valueView is a param, an input or an output. It has either the value's Text, or a Note that describes the value.
type valueView struct {
	Name string
	Text string
	Note string
}

// outputsView has the outputs of a stage or a run.
type outputsView struct {
	Values []valueView
	// Artifacts also has the large values, because those are downloaded too.
	Artifacts       []artifactView
	HiddenArtifacts int
}

// artifactView is an artifact. One that the gateway stores has a Link to download it. One that is stored outside
// Windlass has its Location, as YAML.
type artifactView struct {
	Name     string
	Kind     runtree.ArtifactKind
	FileName string
	Size     string
	Link     string
	Location string
}

// newValueViews returns the values sorted by name.
func newValueViews(values v1alpha1.Values) []valueView {
	var views []valueView
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		view := valueView{Name: name}
		switch ref := value.Ref(); {
		case ref != nil:
			view.Note = fmt.Sprintf("a large %s, %s", ref.Type, humanize.IBytes(uint64(ref.Size)))
		case value.Artifact() != nil:
			view.Note = "an artifact"
		case bytes.Contains(value.Raw, []byte(`{"`+v1alpha1.KeyArtifact+`"`)):
			view.Note = "several artifacts"
		case value.Raw == nil:
			view.Note = "absent"
		case string(value.Raw) == `""`:
			view.Note = "empty"
		default:
			view.Text = formatValue(value)
		}
		views = append(views, view)
	}
	return views
}

// formatValue returns a string as it is, and any other value as JSON, which is indented if it is too long for a line.
func formatValue(value v1alpha1.Value) string {
	text := runtree.ValueText(value)
	if len(text) > maxInlineLength && len(text) < maxShownBytes && value.Raw[0] != '"' {
		var indented bytes.Buffer
		if err := json.Indent(&indented, []byte(text), "", "  "); err == nil {
			text = indented.String()
		}
	}
	return truncateForPage(text)
}

func formatYAML[T any](object *T) string {
	text, _ := yaml.Marshal(object) // The object was decoded from JSON, so it can be encoded.
	return truncateForPage(string(text))
}

// truncateForPage cuts a text after maxShownBytes, and says how much is missing.
func truncateForPage(text string) string {
	if len(text) <= maxShownBytes {
		return text
	}
	hiddenSize := humanize.IBytes(uint64(len(text) - maxShownBytes))
	return strings.ToValidUTF8(text[:maxShownBytes], "") + "\n… and " + hiddenSize + " more, which is not shown here"
}

func newOutputsView(node *runtree.Node, here pageURL) outputsView {
	inlineValues := maps.Clone(node.Outputs())
	maps.DeleteFunc(inlineValues, func(_ string, value v1alpha1.Value) bool {
		return value.Ref() != nil || value.Artifact() != nil
	})
	artifacts := runtree.OwnArtifacts(node)
	view := outputsView{
		Values:          newValueViews(inlineValues),
		HiddenArtifacts: max(0, len(artifacts)-maxArtifactsShown),
	}
	for _, artifact := range artifacts[:len(artifacts)-view.HiddenArtifacts] {
		// The full name is STAGE.OUTPUT, and the panel already shows the stage.
		_, outputName, _ := strings.Cut(artifact.Name, ".")
		row := artifactView{Name: outputName, Kind: artifact.Kind}
		if artifact.Blob == nil {
			row.Location = formatYAML(artifact.Location)
		} else {
			row.FileName = artifact.FileName
			row.Size = runtree.SizeText(artifact.Size, artifact.Blob)
			row.Link = here.fileLink("artifact", "stage", node.Path, "artifact", artifact.Name)
		}
		view.Artifacts = append(view.Artifacts, row)
	}
	return view
}
