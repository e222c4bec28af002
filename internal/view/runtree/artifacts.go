package runtree

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"windlass.dev/windlass/api/v1alpha1"
)

// ArtifactKind says what downloading an artifact gives.
type ArtifactKind string

// The kinds of artifact. The gateway does not store an ArtifactLocation, so it cannot be downloaded.
const (
	ArtifactFile       ArtifactKind = "file"
	ArtifactFolder     ArtifactKind = "folder"
	ArtifactLargeValue ArtifactKind = "value"
	ArtifactLocation   ArtifactKind = "location"
)

// Artifact is an output that is stored outside the run's objects.
type Artifact struct {
	// Name is PATH.OUTPUT, or outputs.OUTPUT for an output of the run. If the output is a list or a map of artifacts,
	// the index or the key follows. The name is safe to use as a relative file path.
	Name     string             `json:"name"`
	Kind     ArtifactKind       `json:"kind"`
	Blob     *v1alpha1.Blob     `json:"blob,omitempty"`
	Location *v1alpha1.Location `json:"location,omitempty"`
	// FileName is the original name of the file or the folder, if that is known and differs from the output's name.
	FileName string `json:"fileName,omitempty"`
	// Size is the number of bytes before compression, if that was recorded. Blob.Size is the number stored.
	Size *int64 `json:"size,omitempty"`
	// Type is the type of a large value.
	Type v1alpha1.ValueType `json:"type,omitempty"`
}

// IsUnder reports whether the artifact has this name, or belongs to the stage, the item or the output of this name.
func (a Artifact) IsUnder(name string) bool {
	rest, hasPrefix := strings.CutPrefix(a.Name, name)
	return hasPrefix && (rest == "" || strings.ContainsAny(rest[:1], "./#"))
}

// SizeText formats the size of an artifact. If only the compressed size of its blob is known, the text says so.
func SizeText(size *int64, blob *v1alpha1.Blob) string {
	if size == nil {
		return humanize.IBytes(uint64(blob.Size)) + " compressed"
	}
	return humanize.IBytes(uint64(*size))
}

// ArtifactGoneError returns the UserError for an artifact that the gateway has deleted.
func ArtifactGoneError(name string) error {
	return UserErrorf("%s is gone: an artifact is deleted with its run, unless its output says `retain`", name)
}

// Artifacts lists the artifacts of a node and of its descendants. An artifact that a loop or a nested run only passes
// on is listed once, under the stage or the item that produced it.
func Artifacts(top *Node) []Artifact {
	artifacts := []Artifact{}
	for node := range top.All() {
		outputs := node.Outputs()
		passesOutputsOn := !node.IsRoot() && (node.Loop != nil || node.Run != nil)
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			// A large value, such as the list of a loop's outputs, is a blob of its own.
			if !passesOutputsOn || outputs[name].Ref() != nil {
				artifacts = appendArtifacts(artifacts, artifactName(node, name), outputs[name])
			}
		}
	}
	makeNamesUnique(artifacts)
	return artifacts
}

// OwnArtifacts lists the artifacts in one node's outputs, wherever they were produced.
func OwnArtifacts(node *Node) []Artifact {
	artifacts := []Artifact{}
	outputs := node.Outputs()
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		artifacts = appendArtifacts(artifacts, artifactName(node, name), outputs[name])
	}
	makeNamesUnique(artifacts)
	return artifacts
}

func artifactName(node *Node, output string) string {
	return cmp.Or(node.Path, "outputs") + "." + url.PathEscape(output)
}

// makeNamesUnique adds #2, #3 and so on to repeated names. Names can collide because a stage may be called "outputs",
// and because a map's key may contain a dot.
func makeNamesUnique(artifacts []Artifact) {
	counts := map[string]int{}
	for i, artifact := range artifacts {
		counts[artifact.Name]++
		if count := counts[artifact.Name]; count > 1 {
			artifacts[i].Name += "#" + strconv.Itoa(count)
		}
	}
}

// appendArtifacts appends the value if it is an artifact or a large value, and otherwise those nested in it.
func appendArtifacts(artifacts []Artifact, name string, value v1alpha1.Value) []Artifact {
	if artifact, ok := asArtifact(name, value); ok {
		return append(artifacts, artifact)
	}
	var list []v1alpha1.Value
	if err := json.Unmarshal(value.Raw, &list); err == nil {
		for i, element := range list {
			artifacts = appendArtifacts(artifacts, name+"."+strconv.Itoa(i), element)
		}
		return artifacts
	}
	var object v1alpha1.Values
	if err := json.Unmarshal(value.Raw, &object); err == nil {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			artifacts = appendArtifacts(artifacts, name+"."+url.PathEscape(key), object[key])
		}
	}
	return artifacts
}

func asArtifact(name string, value v1alpha1.Value) (Artifact, bool) {
	if ref := value.Ref(); ref != nil {
		return Artifact{Name: name, Kind: ArtifactLargeValue, Blob: &ref.Blob, Size: &ref.Size, Type: ref.Type}, true
	}
	stored := value.Artifact()
	if stored == nil {
		return Artifact{}, false
	}
	if stored.Blob == nil {
		return Artifact{Name: name, Kind: ArtifactLocation, Location: stored.Location}, true
	}
	kind := ArtifactFile
	if stored.Folder {
		kind = ArtifactFolder
	}
	return Artifact{Name: name, Kind: kind, Blob: stored.Blob, FileName: stored.Name, Size: stored.Size}, true
}
