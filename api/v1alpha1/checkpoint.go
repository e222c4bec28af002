package v1alpha1

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Checkpoint says how a stage's folder `$CHECKPOINT` is saved. In a manifest it is `true`, `false` or a map.
type Checkpoint struct {
	// Every also saves the folder at this interval while the attempt runs. It is at least `1s`.
	// +optional
	Every Duration `json:"every,omitempty"`
	// IsOff is true if the manifest says `false`.
	IsOff bool `json:"-"`
}

// IsOn reports whether the checkpoint is saved. It may be called on nil.
func (c *Checkpoint) IsOn() bool { return c != nil && !c.IsOff }

var errNotACheckpoint = errors.New("must be true, false or a map with only the field every, as in {every: 10m}")

// checkpointFields is Checkpoint without its methods for JSON.
type checkpointFields Checkpoint

// UnmarshalJSON implements json.Unmarshaler.
func (c *Checkpoint) UnmarshalJSON(data []byte) error {
	var isOn bool
	if json.Unmarshal(data, &isOn) == nil {
		*c = Checkpoint{IsOff: !isOn}
		return nil
	}
	*c = Checkpoint{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if decoder.Decode((*checkpointFields)(c)) != nil {
		return errNotACheckpoint
	}
	return nil
}

// MarshalJSON implements json.Marshaler.
func (c Checkpoint) MarshalJSON() ([]byte, error) {
	if c.Every == "" {
		return json.Marshal(!c.IsOff)
	}
	return json.Marshal(checkpointFields(c))
}

// AnnotationCheckpoint names, on a pod, the one checkpoint that the gateway lets the pod read and replace.
const AnnotationCheckpoint = "windlass.dev/checkpoint"
