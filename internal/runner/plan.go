package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// PlanFile holds the Plan, in the folder that has the files for reaching the gateway.
const PlanFile = "plan"

// The types of output that the runner tells apart.
const (
	TypeArtifact = "artifact"
	typeString   = "string"
)

// Plan is what goes into a pod, and what comes out of it.
type Plan struct {
	// StorageScope is where the gateway is to keep what comes out.
	StorageScope protocol.Scope `json:"place"`
	Inputs       []Input        `json:"inputs,omitempty"`
	// InputsBlob holds Inputs as JSON, if they are too many for the pod's annotation.
	InputsBlob *protocol.Blob `json:"inputsBlob,omitempty"`
	Outputs    []Output       `json:"outputs,omitempty"`
	// BlobsToSend maps outputs to the blobs that a sender is to send, in a pod that runs no command.
	BlobsToSend map[string]protocol.Blob `json:"stored,omitzero"`
}

// Output says where an output comes from: Path, or else standard output.
type Output struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	// Type is the declared one, `string` by default.
	Type   string    `json:"type,omitempty"`
	Retain bool      `json:"retain,omitempty"`
	To     *Location `json:"to,omitempty"`
}

// Input is a file or a folder for the command.
type Input struct {
	Name string `json:"name"`
	// IsDir is true if it is known to be one.
	IsDir bool   `json:"folder,omitempty"`
	Parts []Part `json:"parts,omitempty"`
	// SubPath, Mode and Optional are as declared.
	SubPath  string       `json:"subPath,omitempty"`
	Mode     *fs.FileMode `json:"mode,omitempty"`
	Optional bool         `json:"optional,omitempty"`
	// Mounted is true if the pod mounts the input's entry in MountsDir at its path.
	Mounted bool `json:"mounted,omitempty"`
}

// Part is all of an input, or one entry of its folder. It is text unless another field is set.
type Part struct {
	Entry    string         `json:"entry,omitempty"`
	Text     string         `json:"text,omitempty"`
	Value    *protocol.Blob `json:"value,omitempty"`
	Artifact *protocol.Blob `json:"artifact,omitempty"`
	Location *Location      `json:"location,omitempty"`
}

// Location is a place outside Windlass, which only Outside can read.
type Location struct {
	Spec json.RawMessage `json:"spec"`
	// Secret is the last element of the folder that holds its Secret, if it has one.
	Secret string `json:"secret,omitempty"`
}

// LocationClient reaches locations. Only the courier has it, since it makes a program ten times as large.
type LocationClient interface {
	// Fetch makes a file or a folder at target.
	Fetch(ctx context.Context, location json.RawMessage, secretDir, target string) error
	// IsNotFound reports whether an error of Fetch says that the location has nothing.
	IsNotFound(error) bool
	Send(ctx context.Context, location json.RawMessage, secretDir, path, scratchDir string) error
}

// IsStaged reports whether the init container fetches the input. It alone has the Secrets of
// locations, and must know before the step starts whether a sub-path is a file or a folder.
func (in *Input) IsStaged() bool { return in.SubPath != "" || in.HasLocation() }

// HasLocation reports whether any of the input comes from a location.
func (in *Input) HasLocation() bool {
	for _, part := range in.Parts {
		if part.Location != nil {
			return true
		}
	}
	return false
}

// Session is a plan with the means to carry it out.
type Session struct {
	Plan
	Gateway *gatewayclient.Client

	outside LocationClient
	secrets []string
	workDir string
}

// OpenSession reads the plan in a folder. It contacts nothing.
func OpenSession(dir string) (*Session, error) {
	var session Session
	data, err := os.ReadFile(filepath.Join(dir, PlanFile))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &session.Plan); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	session.Gateway, err = gatewayclient.NewForPod(dir)
	return &session, err
}

func (s *Session) loadInputs(ctx context.Context) error {
	if s.InputsBlob == nil {
		return nil
	}
	data, err := s.Gateway.GetBytes(ctx, *s.InputsBlob)
	if err != nil {
		return fmt.Errorf("the list of inputs: %w", err)
	}
	return json.Unmarshal(data, &s.Inputs)
}

func (s *Session) secretDir(location *Location) string {
	for _, dir := range s.secrets {
		if filepath.Base(dir) == location.Secret {
			return dir
		}
	}
	return ""
}

// expand replaces the variable that a path may begin with.
func expand(path string) string {
	for _, variable := range []string{InputsEnv, OutputsEnv, WorkspaceEnv} {
		if rest, found := strings.CutPrefix(path, "$"+variable); found && (rest == "" || rest[0] == '/') {
			return os.Getenv(variable) + rest
		}
	}
	return path
}
