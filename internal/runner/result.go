package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// MaxResult is the size of the largest termination message that the kubelet passes on. It passes
// less, without saying so, if the pod has more than three containers.
const MaxResult = 4096

const magic = "windlass1"

// Result is what the runner reports.
type Result struct {
	// Texts holds each output that exists, less one trailing newline.
	Texts map[string]string `json:"texts,omitempty"`
	// Problem is the first output that exists but could not be passed on.
	Problem *Problem `json:"problem,omitempty"`
	// StartError says why the command could not be started.
	StartError string `json:"startError,omitempty"`
}

// Problem is an output that was too large, if Size is set, or else unreadable.
type Problem struct {
	Output string `json:"output"`
	Size   int64  `json:"size,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Encode frames the result with a checksum, so that a cut is noticed.
func (r *Result) Encode() []byte {
	var payload bytes.Buffer
	encoder := json.NewEncoder(&payload)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // strings and numbers always encode
	return []byte(frame(strings.TrimSpace(payload.String())))
}

func frame(payload string) string {
	return fmt.Sprintf("%s %08x %s", magic, crc32.ChecksumIEEE([]byte(payload)), payload)
}

// Decode reads a termination message.
func Decode(message string) (Result, error) {
	var result Result
	if message == "" {
		return result, errors.New("the runner reported nothing")
	}
	parts := strings.SplitN(message, " ", 3)
	if len(parts) != 3 || frame(parts[2]) != message {
		return result, errors.New("the runner's report was cut or overwritten")
	}
	err := json.Unmarshal([]byte(parts[2]), &result)
	return result, err
}
