package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// MaxResultSize is the size of the largest termination message that the kubelet passes on. It passes
// less, without saying so, if the pod has more than three containers.
const MaxResultSize = 4096

const magic = "windlass1"

var errDamaged = errors.New("the runner's report was cut or overwritten")

// Result is what the runner reports.
type Result struct {
	// Texts holds each output that exists, less one trailing newline.
	Texts map[string]string `json:"-"`
	// Refs holds the artifacts, and the texts that the gateway has in their place.
	Refs map[string]OutputRef `json:"refs,omitempty"`
	// ResultBlob is set, alone, if the gateway has the result.
	ResultBlob *protocol.Blob `json:"whole,omitempty"`
	// OutputProblem is the first output that exists but could not be passed on.
	OutputProblem *OutputProblem `json:"problem,omitempty"`
	// StartError says why the command could not be started.
	StartError string `json:"startError,omitempty"`
	// CommandMessage is the termination message of a command that failed. It follows the frame, so that a
	// cut takes from it before it harms the outputs.
	CommandMessage string `json:"-"`
	// NotStarted is true if the inputs could not be put in place, so that the command has not run.
	NotStarted bool `json:"unstarted,omitempty"`
	// Failure says why a transfer, or a `resource` stage, did not succeed.
	Failure *Failure `json:"verdict,omitempty"`
	// EndCause says whether the command was signalled before it ended.
	EndCause EndCause `json:"end,omitempty"`
}

// EndCause says why a command ended, as far as the runner can tell.
type EndCause string

const (
	// EndUnknown is the end of a command that got a signal which may or may not have meant "stop".
	EndUnknown EndCause = ""
	// EndedByItself is the end of a command that got no signal.
	EndedByItself EndCause = "own"
	// EndedByStop is the end of a command that got SIGTERM or SIGINT.
	EndedByStop EndCause = "stop"
)

// OutputRef is an output that the gateway has.
type OutputRef struct {
	protocol.Blob
	IsDir bool `json:"folder,omitempty"`
	// Name is that of an artifact's file or folder, unless it is the output's name.
	Name string `json:"name,omitempty"`
	// UnpackedSize is the size of an artifact before compression.
	UnpackedSize *int64 `json:"unpacked,omitempty"`
}

// Failure is the state of work that has failed or, unless Failed is set, is in error.
type Failure struct {
	IsStepFault bool   `json:"failed,omitempty"`
	Reason      string `json:"reason"`
	Message     string `json:"message"`
}

// newVerdict bounds the message, which must fit in a small report.
func newVerdict(failed bool, reason string, err error) *Failure {
	return &Failure{IsStepFault: failed, Reason: reason, Message: fmt.Sprintf("%.500s", err)}
}

// OutputProblem is an output that was too large, if Size is set, or else unreadable.
type OutputProblem struct {
	Output string `json:"output"`
	Size   int64  `json:"size,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Limit is the room that the report had, if the output was left out for want of it.
	Limit int `json:"limit,omitempty"`
}

// header is the first line of a report. The texts follow it in the order of their names, as they
// are: escaping them would take up to six times the room.
type header struct {
	Result
	Sizes map[string]int `json:"sizes,omitempty"`
}

// Encode frames the result with a checksum, so that a cut is noticed.
func (r *Result) Encode() []byte {
	first := header{Result: *r, Sizes: map[string]int{}}
	var texts strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Texts)) {
		first.Sizes[name] = len(r.Texts[name])
		texts.WriteString(r.Texts[name])
	}
	line, _ := json.Marshal(first) // strings and numbers always encode
	return []byte(frame(string(line)+"\n"+texts.String()) + r.CommandMessage)
}

func frame(payload string) string {
	return fmt.Sprintf("%s %08x %s", magic, crc32.ChecksumIEEE([]byte(payload)), payload)
}

// DecodeResult reads a termination message.
func DecodeResult(message string) (Result, error) {
	if message == "" {
		return Result{}, errors.New("the runner reported nothing")
	}
	parts := strings.SplitN(message, " ", 3)
	if len(parts) != 3 {
		return Result{}, errDamaged
	}
	line, rest, whole := strings.Cut(parts[2], "\n")
	first := header{Result: Result{Texts: map[string]string{}}}
	if !whole || json.Unmarshal([]byte(line), &first) != nil {
		return Result{}, errDamaged
	}
	for _, name := range slices.Sorted(maps.Keys(first.Sizes)) {
		size := first.Sizes[name]
		if size < 0 || size > len(rest) {
			return Result{}, errDamaged
		}
		first.Texts[name], rest = rest[:size], rest[size:]
	}
	if first.CommandMessage = rest; frame(strings.TrimSuffix(parts[2], rest))+rest != message {
		return Result{}, errDamaged
	}
	return first.Result, nil
}

// IsResult reports whether a termination message is the runner's, whole or not.
func IsResult(message string) bool { return strings.HasPrefix(message, magic+" ") }
