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

// resultPrefix starts every encoded result, and tells it from a termination message that the command wrote.
const resultPrefix = "windlass1"

var errDamaged = errors.New("the runner's report was cut or overwritten")

// Result is what the runner reports to the manager, in the container's termination message.
type Result struct {
	// Texts holds the value of each text output that exists, with one trailing newline removed.
	Texts map[string]string `json:"-"`
	// Refs holds the outputs that were uploaded to the gateway: the artifacts, and the texts that are too large.
	Refs map[string]OutputRef `json:"refs,omitempty"`
	// ResultBlob is set if the real result was too large, and was uploaded to the gateway instead.
	ResultBlob *protocol.Blob `json:"whole,omitempty"`
	// OutputProblem describes the first output that exists but could not be reported.
	OutputProblem *OutputProblem `json:"problem,omitempty"`
	// StartError says why the command could not be started.
	StartError string `json:"startError,omitempty"`
	// CommandMessage is the termination message that a failed command wrote itself. It is encoded last and outside
	// the checksum, so that if the kubelet cuts the result, it is shortened before any output is.
	CommandMessage string `json:"-"`
	// NotStarted is true if the command has not run, because its inputs could not be put in place.
	NotStarted bool `json:"unstarted,omitempty"`
	// Failure says why a transfer, or a `resource` stage, did not succeed.
	Failure *Failure `json:"verdict,omitempty"`
	// EndCause says whether the command got a signal before it ended.
	EndCause EndCause `json:"end,omitempty"`
}

// EndCause says why a command ended, as far as the runner can tell.
type EndCause string

const (
	// EndUnknown means that the command got a signal, such as SIGHUP, that may or may not have told it to stop.
	EndUnknown EndCause = ""
	// EndedByItself means that the command got no signal.
	EndedByItself EndCause = "own"
	// EndedByStop means that the command got SIGTERM or SIGINT.
	EndedByStop EndCause = "stop"
)

// OutputRef refers to an output that was uploaded to the gateway.
type OutputRef struct {
	protocol.Blob
	IsDir bool `json:"folder,omitempty"`
	// Name is the name of an artifact's file or folder, if that differs from the output's name.
	Name string `json:"name,omitempty"`
	// UnpackedSize is the size of an artifact before compression.
	UnpackedSize *int64 `json:"unpacked,omitempty"`
}

// Failure says why an attempt did not succeed, where the command's exit code does not.
type Failure struct {
	// IsStepFault is true if the step or its spec is at fault, so that the attempt ends in the phase Failed. Otherwise
	// the infrastructure is at fault, and the phase is Error.
	IsStepFault bool   `json:"failed,omitempty"`
	Reason      string `json:"reason"`
	Message     string `json:"message"`
}

// These reasons repeat constants of package v1alpha1, which the runner cannot import.
const (
	reasonInputMissing   = "InputMissing"
	reasonInputInvalid   = "InputInvalid"
	reasonOutputInvalid  = "OutputInvalid"
	reasonOutputTooLarge = "OutputTooLarge"
	reasonTransferFailed = "TransferFailed"
)

// failureMessageFormat shortens an error so that it fits in a small result.
const failureMessageFormat = "%.500s"

// stepFailure returns a Failure for which the step or its spec is at fault.
func stepFailure(reason string, err error) *Failure {
	return &Failure{IsStepFault: true, Reason: reason, Message: fmt.Sprintf(failureMessageFormat, err)}
}

// transferFailure returns a Failure for a download or an upload that a retry may fix.
func transferFailure(err error) *Failure {
	return &Failure{Reason: reasonTransferFailed, Message: fmt.Sprintf(failureMessageFormat, err)}
}

// OutputProblem describes an output that could not be reported. Either Size or Detail is set.
type OutputProblem struct {
	Output string `json:"output"`
	// Size is the size of an output that is too large.
	Size int64 `json:"size,omitempty"`
	// Detail says why an output could not be read.
	Detail string `json:"detail,omitempty"`
	// Limit is the size limit of the result, if the output was dropped to stay within that limit.
	Limit int `json:"limit,omitempty"`
}

// noteProblem records a problem, unless the result already has one.
func (r *Result) noteProblem(problem OutputProblem) {
	if r.OutputProblem == nil {
		r.OutputProblem = &problem
	}
}

// resultHeader is the JSON on the first line of an encoded result.
type resultHeader struct {
	Result
	// Sizes holds the length of each text that follows the header.
	Sizes map[string]int `json:"sizes,omitempty"`
}

// Encode returns the result as a termination message, in this form:
//
//	windlass1 CHECKSUM HEADER
//	TEXTS COMMAND-MESSAGE
//
// The texts are sorted by name and joined with nothing between them. They are not escaped, because that could make
// them six times as large. The checksum covers the header and the texts, so that DecodeResult notices a cut.
func (r *Result) Encode() []byte {
	header := resultHeader{Result: *r, Sizes: map[string]int{}}
	var texts strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Texts)) {
		header.Sizes[name] = len(r.Texts[name])
		texts.WriteString(r.Texts[name])
	}
	line, _ := json.Marshal(header) // Strings and numbers always encode.
	return []byte(addChecksum(string(line)+"\n"+texts.String()) + r.CommandMessage)
}

func addChecksum(payload string) string {
	return fmt.Sprintf("%s %08x %s", resultPrefix, crc32.ChecksumIEEE([]byte(payload)), payload)
}

// DecodeResult parses a termination message that Encode produced. It fails if the message was cut or changed.
func DecodeResult(message string) (Result, error) {
	if message == "" {
		return Result{}, errors.New("the runner reported nothing")
	}
	parts := strings.SplitN(message, " ", 3)
	if len(parts) != 3 {
		return Result{}, errDamaged
	}
	body := parts[2]
	line, rest, hasHeader := strings.Cut(body, "\n")
	header := resultHeader{Result: Result{Texts: map[string]string{}}}
	if !hasHeader || json.Unmarshal([]byte(line), &header) != nil {
		return Result{}, errDamaged
	}
	for _, name := range slices.Sorted(maps.Keys(header.Sizes)) {
		size := header.Sizes[name]
		if size < 0 || size > len(rest) {
			return Result{}, errDamaged
		}
		header.Texts[name] = rest[:size]
		rest = rest[size:]
	}
	header.CommandMessage = rest
	if addChecksum(strings.TrimSuffix(body, rest))+rest != message {
		return Result{}, errDamaged
	}
	return header.Result, nil
}

// IsResult reports whether the runner wrote a termination message, even if the message has been cut since.
func IsResult(message string) bool { return strings.HasPrefix(message, resultPrefix+" ") }
