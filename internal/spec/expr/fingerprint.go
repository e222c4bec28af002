package expr

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

// Fingerprint builds a hash of what values render to, for use in a cache key. An artifact or a large value is hashed
// by its checksum, so it does not matter where it is stored.
type Fingerprint struct {
	// Locations lists the external artifacts that were added. Their content is not known, so it is not in the hash.
	Locations []*v1alpha1.Location
	// Err is the first error that occurred. If it is set, the hash is incomplete.
	Err  error
	hash hash.Hash
}

// NewFingerprint returns a Fingerprint to which nothing has been added.
func NewFingerprint() *Fingerprint { return &Fingerprint{hash: sha256.New()} }

// Sum returns the hash, in hexadecimal.
func (f *Fingerprint) Sum() string { return hex.EncodeToString(f.hash.Sum(nil)) }

// AddText adds text without rendering it.
func (f *Fingerprint) AddText(text string) { fmt.Fprintf(f.hash, "%d:%s", len(text), text) }

// AddValue renders the expressions in a value and adds the result. An expression that cannot be evaluated yet, such
// as one that reads an HTTP response, is represented by its source and by the values that it reads from the scope.
func (f *Fingerprint) AddValue(value v1alpha1.Value, vars Vars) {
	tree, err := FromValue(value)
	if err != nil {
		f.recordError(err)
		return
	}
	rendered, err := MapStrings(tree, "", func(path, text string) (ref.Val, error) {
		return f.renderString(path, text, vars), nil
	})
	if err != nil {
		f.recordError(err)
		return
	}
	f.addEncoded(rendered, vars)
}

// renderString returns what stands for the string at path in the hashed value. It may also add to the hash directly.
func (f *Fingerprint) renderString(path, text string, vars Vars) ref.Val {
	template, _ := ParseTemplate(text) // A template that does not parse fails the stage anyway.
	if sole := template.SoleExpr(); sole != nil {
		value, err := sole.evalKeepingRef(vars)
		if err == nil && (AsRef(value) != nil || ContainsArtifacts(value)) {
			f.AddText(path) // Without the path, swapping this value with a real null would give the same hash.
			f.addEncoded(value, vars)
			return types.NullValue
		}
		if err == nil {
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

// AddReads adds each path in reads, together with the value that vars has there.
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
		f.AddText(path.String())
		if value != nil {
			f.addEncoded(value, vars)
		}
	}
}

// addEncoded adds a value's JSON, in which artifacts and references are replaced by their checksums.
func (f *Fingerprint) addEncoded(value ref.Val, vars Vars) {
	// The checksum of a stored list of artifacts depends on where those are stored, so the list has to be loaded.
	if stored := AsRef(value); stored != nil && stored.Artifacts {
		loaded, err := vars.Load(value)
		if err != nil {
			f.recordError(err)
			return
		}
		value = loaded
	}
	e := newEncoder()
	e.byContent = true
	f.recordError(e.writeValue(value, 0))
	f.AddText(e.out.String())
	for _, written := range e.artifacts {
		if written.Location != nil {
			f.Locations = append(f.Locations, written.Location)
		}
	}
}

// recordError keeps err, which may be nil, unless there has been an error already.
func (f *Fingerprint) recordError(err error) {
	if f.Err == nil {
		f.Err = err
	}
}
