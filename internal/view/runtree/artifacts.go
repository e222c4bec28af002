package runtree

import (
	"cmp"
	"encoding/json"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/outputs"
)

// ArtifactKind is what a download gives.
type ArtifactKind string

// The kinds. A location is not the gateway's, so it has nothing to download.
const (
	ArtifactFile       ArtifactKind = "file"
	ArtifactFolder     ArtifactKind = "folder"
	ArtifactLargeValue ArtifactKind = "value"
	ArtifactLocation   ArtifactKind = "location"
)

// Artifact is an output that is kept outside the run's objects.
type Artifact struct {
	// Name is PATH.OUTPUT, or outputs.OUTPUT for the run's own, and then any index or key within the
	// value. It is safe as a relative path.
	Name     string             `json:"name"`
	Kind     ArtifactKind       `json:"kind"`
	Blob     *v1alpha1.Blob     `json:"blob,omitempty"`
	Location *v1alpha1.Location `json:"location,omitempty"`
	// FileName is the name that the file or the folder had, if that is known and is not the output's name.
	FileName string `json:"fileName,omitempty"`
	// Size is the number of bytes before compression, if that was recorded. The blob's size is as stored.
	Size *int64 `json:"size,omitempty"`
	// Type is that of a large value.
	Type v1alpha1.ValueType `json:"type,omitempty"`
}

// IsUnder reports whether the artifact has a name, or belongs to the stage, the item or the output of that name.
func (a Artifact) IsUnder(name string) bool {
	rest, found := strings.CutPrefix(a.Name, name)
	return found && (rest == "" || strings.ContainsAny(rest[:1], "./#"))
}

// SizeText says how large an artifact's files are. If only the size of its blob is known, it says so.
func SizeText(size *int64, blob *v1alpha1.Blob) string {
	if size == nil {
		return humanize.IBytes(uint64(blob.Size)) + " compressed"
	}
	return humanize.IBytes(uint64(*size))
}

// Artifacts lists those of a node and of all beneath it. One that a loop or a nested run only passes on
// is listed where it was made.
func Artifacts(top *Node) []Artifact {
	return artifacts(top.All(), false)
}

// ArtifactGoneError is the Mistake of asking for an artifact that the gateway no longer has.
func ArtifactGoneError(name string) error {
	return UserErrorf("%s is gone: an artifact is deleted with its run, unless its output says `retain`", name)
}

// OwnArtifacts lists those in a node's own outputs, wherever they were made.
func OwnArtifacts(node *Node) []Artifact {
	return artifacts(slices.Values([]*Node{node}), true)
}

// Outputs returns those of the run, the stage or the item.
func (n *Node) Outputs() v1alpha1.Values {
	switch {
	case n.Path == "":
		return outputs.OfRun(&n.Run.Status)
	case n.Execution != nil:
		return n.Execution.Outputs
	}
	return nil
}

func artifacts(nodes iter.Seq[*Node], passedOn bool) []Artifact {
	found := []Artifact{}
	for node := range nodes {
		values := node.Outputs()
		passesOn := !passedOn && node.Path != "" && (node.Loop != nil || node.Run != nil)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			if !passesOn || values[name].Ref() != nil {
				found = gather(found, cmp.Or(node.Path, "outputs")+"."+url.PathEscape(name), values[name])
			}
		}
	}
	// A stage may be named outputs, and a key may hold a dot.
	seen := map[string]int{}
	for i, artifact := range found {
		if seen[artifact.Name]++; seen[artifact.Name] > 1 {
			found[i].Name += "#" + strconv.Itoa(seen[artifact.Name])
		}
	}
	return found
}

func gather(found []Artifact, name string, value v1alpha1.Value) []Artifact {
	var (
		list   []v1alpha1.Value
		object v1alpha1.Values
	)
	switch artifact, ref := value.Artifact(), value.Ref(); {
	case ref != nil:
		return append(found, Artifact{Name: name, Kind: ArtifactLargeValue, Blob: &ref.Blob, Size: &ref.Size, Type: ref.Type})
	case artifact != nil && artifact.Blob == nil:
		return append(found, Artifact{Name: name, Kind: ArtifactLocation, Location: artifact.Location})
	case artifact != nil:
		stored := Artifact{Name: name, Kind: ArtifactFile, Blob: artifact.Blob, FileName: artifact.Name, Size: artifact.Size}
		if artifact.Folder {
			stored.Kind = ArtifactFolder
		}
		return append(found, stored)
	case json.Unmarshal(value.Raw, &list) == nil:
		for i, entry := range list {
			found = gather(found, name+"."+strconv.Itoa(i), entry)
		}
	case json.Unmarshal(value.Raw, &object) == nil:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			found = gather(found, name+"."+url.PathEscape(key), object[key])
		}
	}
	return found
}
