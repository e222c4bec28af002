package runner

import (
	"cmp"
	"fmt"
)

const reasonOutputTooLarge = "OutputTooLarge"

// unaided returns the report of a pod without a gateway, whose outputs fit the termination message or fail.
func (r Result) unaided(limit int) Result {
	if len(r.Encode()) <= limit {
		return r
	}
	var largest string
	for name, text := range r.Texts {
		if cmp.Or(cmp.Compare(len(text), len(r.Texts[largest])), cmp.Compare(name, largest)) > 0 {
			largest = name
		}
	}
	r.Failure = cmp.Or(r.Failure, newVerdict(true, reasonOutputTooLarge, fmt.Errorf(
		"output %s: it has %d bytes, and a pod that runs elsewhere has %d for all its outputs: shorten it, or store it from the step and output where",
		largest, len(r.Texts[largest]), limit)))
	return r.fitted(limit)
}
