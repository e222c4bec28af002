package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/podenv"
	"windlass.dev/windlass/internal/storage/network"
)

// PlanFile is the file in Options.PlanDir that holds the Plan, as JSON.
const PlanFile = "plan"

// These are the types of output that the runner treats specially.
const (
	TypeArtifact = "artifact"
	typeString   = "string"
)

// Plan lists a pod's inputs and outputs. The manager writes it to an annotation, which the pod mounts as PlanFile.
type Plan struct {
	// StorageScope is where the gateway stores the outputs.
	StorageScope protocol.Scope `json:"place"`
	Inputs       []Input        `json:"inputs,omitempty"`
	// InputsBlob holds Inputs as JSON, if they are too large for the annotation.
	InputsBlob *protocol.Blob `json:"inputsBlob,omitempty"`
	Outputs    []Output       `json:"outputs,omitempty"`
	Checkpoint *Checkpoint    `json:"checkpoint,omitempty"`
	// BlobsToSend maps the names of outputs to their blobs, in a pod that has only a sender and runs no command.
	BlobsToSend map[string]protocol.Blob `json:"stored,omitzero"`
	// MountIsDir says of each mounted input whether it is expected to be a folder. It is set only if
	// NeedsNetworkInInit, for an init container that must create the mounts without having seen their content.
	MountIsDir map[string]bool `json:"mounts,omitempty"`
	// Network has the proxy for locations and for direct transfers, if an administrator has set one.
	Network *network.Settings `json:"network,omitempty"`
}

// Output describes one output to collect after the command has ended.
type Output struct {
	Name string `json:"name"`
	// Path is the file or the folder to read. If it is empty, the output is the command's standard output.
	Path string `json:"path,omitempty"`
	// Type is the output's declared type. The default is `string`.
	Type   string `json:"type,omitempty"`
	Retain bool   `json:"retain,omitempty"`
	// To, if set, is a location that also gets a copy of the artifact.
	To *Location `json:"to,omitempty"`
}

// Input describes a file or a folder to put in place before the command starts.
type Input struct {
	Name string `json:"name"`
	// IsDir is true if the input is known to be a folder.
	IsDir bool   `json:"folder,omitempty"`
	Parts []Part `json:"parts,omitempty"`
	// SubPath, Mode and Optional are copied from the stage's spec.
	SubPath  string       `json:"subPath,omitempty"`
	Mode     *fs.FileMode `json:"mode,omitempty"`
	Optional bool         `json:"optional,omitempty"`
	// Mounted is true if the input's path is a mount of its entry in MountsDir.
	Mounted bool `json:"mounted,omitempty"`
}

// Part is the content of a whole input or, if Entry is set, of the entry of that name in the input's folder. The
// content is Text, unless Value, Artifact or Location is set.
type Part struct {
	Entry    string         `json:"entry,omitempty"`
	Text     string         `json:"text,omitempty"`
	Value    *protocol.Blob `json:"value,omitempty"`
	Artifact *protocol.Blob `json:"artifact,omitempty"`
	Location *Location      `json:"location,omitempty"`
}

// Location is a bucket, a URL or a git repository outside Windlass.
type Location struct {
	// Spec is a v1alpha1.Location. The runner cannot import that type, and only passes it to the LocationClient.
	Spec json.RawMessage `json:"spec"`
	// Secret is the base name of the folder in which the location's Secret is mounted, if it has one.
	Secret string `json:"secret,omitempty"`
}

// LocationClient reads and writes locations. Only windlass-courier has one, because the libraries that it needs make
// the program ten times as large.
type LocationClient interface {
	// UseNetwork sets the proxy and the certificate authority of all later transfers.
	UseNetwork(network.Settings)
	// Fetch downloads a file or a folder to target.
	Fetch(ctx context.Context, location json.RawMessage, secretDir, target string) error
	// IsNotFound reports whether an error from Fetch means that there is nothing at the location.
	IsNotFound(error) bool
	// Send uploads the file or the folder at path. It may keep temporary files in scratchDir.
	Send(ctx context.Context, location json.RawMessage, secretDir, path, scratchDir string) error
}

// IsStaged reports whether the init container downloads the input, and not the step's container. It does so for a
// location, because only the init container has the location's Secret. It also does so for a subPath, because whether
// that is a file or a folder must be known before the step's container mounts it.
func (in *Input) IsStaged() bool { return in.SubPath != "" || in.HasLocation() }

// HasLocation reports whether any part of the input comes from a location.
func (in *Input) HasLocation() bool {
	return slices.ContainsFunc(in.Parts, func(part Part) bool { return part.Location != nil })
}

// Session is a Plan together with the clients that carry it out.
type Session struct {
	Plan
	Gateway *gatewayclient.Client
	// NetworkSettings is Plan.Network together with the certificate authority in the plan's folder.
	NetworkSettings network.Settings

	locations  LocationClient
	secretDirs []string
	sharedDir  string
	// downloadDir is where a staged input is downloaded before it is packed.
	downloadDir string
	// savedCheckpoint is the hash of the version of the checkpoint's folder that the gateway has.
	savedCheckpoint string
	// checkpointSaver is set when the command starts.
	checkpointSaver *periodicSaver
	// variables has $INPUTS and $OUTPUTS for an attempt in a shared pod. Otherwise they are this process's.
	variables map[string]string
}

// OpenSession reads the plan and the gateway's settings from a folder. It makes no network request.
func OpenSession(dir string) (*Session, error) {
	var session Session
	data, err := os.ReadFile(filepath.Join(dir, PlanFile))
	if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	if err := json.Unmarshal(data, &session.Plan); err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	session.NetworkSettings, err = network.Load(dir, session.Network)
	if err != nil {
		return nil, err
	}
	session.Gateway, err = gatewayclient.NewForPod(dir)
	return &session, err
}

// loadInputs downloads the list of inputs, if the plan only refers to it.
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

// secretDir returns the folder with a location's Secret, or "" if it has none.
func (s *Session) secretDir(location *Location) string {
	for _, dir := range s.secretDirs {
		if filepath.Base(dir) == location.Secret {
			return dir
		}
	}
	return ""
}

// expandPath replaces $INPUTS, $OUTPUTS or $WORKSPACE at the start of a path with the variable's value.
func (s *Session) expandPath(path string) string {
	for _, variable := range []string{podenv.Inputs, podenv.Outputs, podenv.Workspace} {
		if rest, found := strings.CutPrefix(path, "$"+variable); found && (rest == "" || rest[0] == '/') {
			return cmp.Or(s.variables[variable], os.Getenv(variable)) + rest
		}
	}
	return path
}
