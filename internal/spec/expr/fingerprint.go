package expr

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

// Fingerprint hashes what values render to. An artifact or a large value counts by its content,
// wherever that is kept.
type Fingerprint struct {
	// Locations lists the artifacts met whose content is not known.
	Locations []*v1alpha1.Location
	// Err is the first failure.
	Err  error
	hash hash.Hash
}

// NewFingerprint returns that of nothing.
func NewFingerprint() *Fingerprint { return &Fingerprint{hash: sha256.New()} }

// Sum returns the hash, in hexadecimal.
func (f *Fingerprint) Sum() string { return hex.EncodeToString(f.hash.Sum(nil)) }

// AddText adds text as it is.
func (f *Fingerprint) AddText(text string) { fmt.Fprintf(f.hash, "%d:%s", len(text), text) }

// AddValue adds a value whose strings hold expressions. One that cannot be evaluated now, such as one that
// reads a response, counts by its source and by what it reads of the scope.
func (f *Fingerprint) AddValue(value v1alpha1.Value, vars Vars) {
	tree, err := FromValue(value)
	if err == nil {
		tree, err = MapStrings(tree, "", func(at, text string) (ref.Val, error) { return f.render(at, text, vars), nil })
	}
	if f.recordError(err); err == nil {
		f.addEncoded(tree, vars)
	}
}

func (f *Fingerprint) render(at, text string, vars Vars) ref.Val {
	template, _ := ParseTemplate(text) // one that does not parse fails the stage anyway
	if only := template.SoleExpr(); only != nil {
		if value, err := only.evalKeepingRef(vars); err == nil && (AsRef(value) != nil || ContainsArtifacts(value)) {
			f.AddText(at) // or it could change places with a real null
			f.addEncoded(value, vars)
			return types.NullValue
		} else if err == nil {
			return value
		}
	} else if rendered, err := vars.Render(text); err == nil {
		return types.String(rendered)
	}
	for _, e := range template.Exprs() {
		f.AddReads(e.reads(), vars)
	}
	return types.String(text)
}

// AddReads adds the values that are read of a scope.
func (f *Fingerprint) AddReads(reads Reads, vars Vars) {
	for _, path := range reads {
		value := vars[path[0]]
		for _, name := range path[1:] {
			mapper, ok := value.(traits.Mapper)
			if !ok || name == anyIndex {
				break
			}
			value, _ = mapper.Find(types.String(name))
		}
		if f.AddText(path.String()); value != nil {
			f.addEncoded(value, vars)
		}
	}
}

func (f *Fingerprint) addEncoded(value ref.Val, vars Vars) {
	if r := AsRef(value); r != nil && r.Artifacts {
		var err error
		if value, err = vars.Load(value); err != nil {
			f.recordError(err)
			return
		}
	}
	e := newEncoder()
	e.byContent = true
	f.recordError(e.writeValue(value, 0))
	f.AddText(e.out.String())
	for _, each := range slices.DeleteFunc(e.artifacts, func(a v1alpha1.Artifact) bool { return a.Location == nil }) {
		f.Locations = append(f.Locations, each.Location)
	}
}

func (f *Fingerprint) recordError(err error) {
	if f.Err == nil {
		f.Err = err
	}
}
