package runner

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
)

const (
	// Program is the runner's file name, both in the image and in a pod's shared folder.
	Program = "windlass-runner"
	// CourierProgram is the file name of the larger build of the runner that can also read and write locations.
	CourierProgram = "windlass-courier"
)

// These folders are in the shared folder, next to the installed runner.
const (
	InputsDir  = "inputs"
	OutputsDir = "outputs"
	// CheckpointDir exists only if the plan has a Checkpoint.
	CheckpointDir = "checkpoint"
	// MountsDir has a file or a folder for each input that the pod mounts at a path of its own.
	MountsDir  = "mounts"
	scratchDir = "scratch"
)

// ExitFailed is the exit code when the runner itself fails. env(1) and timeout(1) use the same code.
const ExitFailed = 125

// defaultGracePeriod is Kubernetes' default for terminationGracePeriodSeconds.
const defaultGracePeriod = 30 * time.Second

// Options tells the runner what to do in one container. Each path is a separate argument, so that local mode can
// translate it to a path on the host.
type Options struct {
	// PlanDir holds the plan and the files for reaching the gateway.
	PlanDir string
	// SharedDir is the volume that all of the pod's containers mount.
	SharedDir string
	// ResultPath is the container's termination message file.
	ResultPath string
	// SecretDirs lists the folders in which the Secrets of locations are mounted.
	SecretDirs []string

	// InstallProgram is the program to copy into SharedDir. It is set only in the init container, where the fields
	// below are not.
	InstallProgram string

	// FetchDir is a folder that only the init container and the fetcher mount, in a pod that has a fetcher. It is set
	// only in those two, where the fields below are not.
	FetchDir string
	// StaysUp keeps the fetcher running until it is told to stop, since a pod with an ended container is not ready.
	StaysUp bool

	// SendDir is the folder in which the sender unpacks artifacts before it sends them. It is set only in the sender's
	// container, where the fields below are not.
	SendDir string

	// Inputs holds NAME=PATH for each input to put in place, in order.
	Inputs []string
	// WorkingDir, if set, is the folder to create and change to once the inputs are in place.
	WorkingDir string
	// GracePeriod is the time from the kubelet's stop signal until it kills the container.
	GracePeriod time.Duration
	// HasNextStep is true if another step follows this one in the pod.
	HasNextStep bool
	// ContainerCount is the number of containers in the pod, which determines how large a result may be.
	ContainerCount int
}

// Args returns the options as the runner's arguments. For a step, the caller appends the step's command.
func (o Options) Args() []string {
	args := []string{"-plan", o.PlanDir, "-work", o.SharedDir, "-result", o.ResultPath}
	for _, dir := range o.SecretDirs {
		args = append(args, "-secret", dir)
	}
	if o.FetchDir != "" {
		args = append(args, FetchFlag, o.FetchDir)
	}
	if o.StaysUp {
		args = append(args, StayFlag)
	}
	if o.InstallProgram != "" {
		return append(args, InstallFlag, o.InstallProgram)
	}
	if o.FetchDir != "" {
		return args
	}
	if o.SendDir != "" {
		return append(args, "-send", o.SendDir)
	}
	for _, input := range o.Inputs {
		args = append(args, "-input", input)
	}
	if o.WorkingDir != "" {
		args = append(args, "-dir", o.WorkingDir)
	}
	if o.HasNextStep {
		args = append(args, "-early")
	}
	return append(args, "-grace", o.GracePeriod.String(), "-containers", strconv.Itoa(o.ContainerCount), "--")
}

const (
	// InstallFlag is followed by the program to install.
	InstallFlag = "-install"
	// FetchFlag is followed by Options.FetchDir.
	FetchFlag = "-fetch"
	// StayFlag sets Options.StaysUp.
	StayFlag = "-stay"
	// LinkFlag makes the runner install a symlink to the running program instead of a copy. Local mode adds it.
	LinkFlag = "-link"
)

// Main runs the program and returns its exit code. locations is nil except in windlass-courier.
func Main(args []string, locations LocationClient) int {
	code, err := dispatch(args, locations)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return ExitFailed
	}
	return code
}

// dispatch carries out the role that the arguments ask for: step, sender, fetcher or init container.
func dispatch(args []string, locations LocationClient) (int, error) {
	var options Options
	flags := options.flagSet()
	link := flags.Bool(LinkFlag[1:], false, "install a symlink to this program instead of a copy")
	err := flags.Parse(args)
	isStep := options.InstallProgram == "" && options.SendDir == "" && options.FetchDir == ""
	hasCommand := flags.NArg() > 0
	if err != nil || isStep != hasCommand {
		return 0, errors.New("give -install PROGRAM, -send FOLDER, -fetch FOLDER, or -- COMMAND")
	}

	session, err := OpenSession(options.PlanDir)
	if err != nil {
		return 0, err
	}
	session.configure(options, locations)
	switch {
	case isStep:
		return session.runStep(options, flags.Args())
	case options.SendDir != "":
		return session.runSender(options)
	case options.InstallProgram == "":
		code, err := options.runBeforeCommand(func(ctx context.Context) error {
			return session.runFetcher(ctx, options.FetchDir)
		})
		if code == 0 && options.StaysUp {
			waitForStopSignal()
		}
		return code, err
	}
	if err := session.install(options.InstallProgram, *link); err != nil {
		return 0, fmt.Errorf("installing the runner: %w", err)
	}
	if options.FetchDir == "" {
		return options.runBeforeCommand(session.stageInputs)
	}
	return options.runBeforeCommand(func(ctx context.Context) error {
		return session.stageOrDeferInputs(ctx, options.FetchDir)
	})
}

// configure gives a session the folders and the clients of one container.
func (s *Session) configure(options Options, locations LocationClient) {
	s.locations = locations
	s.secretDirs = options.SecretDirs
	s.sharedDir = options.SharedDir
	s.downloadDir = filepath.Join(options.SharedDir, scratchDir)
	if locations != nil {
		locations.UseNetwork(s.NetworkSettings)
	}
	s.Gateway.EnableDirectTransfers(gatewayclient.DirectTransfers{
		Network:    s.NetworkSettings,
		ScratchDir: filepath.Join(options.SharedDir, scratchDir),
		OnFallback: func(err error) {
			fmt.Fprintf(os.Stderr, "windlass: using the gateway, since the bucket cannot be used directly: %v\n", err)
		},
	})
}

// flagSet returns flags that parse the result of Args into o.
func (o *Options) flagSet() *flag.FlagSet {
	appendTo := func(list *[]string) func(string) error {
		return func(value string) error {
			*list = append(*list, value)
			return nil
		}
	}
	flags := flag.NewFlagSet(Program, flag.ContinueOnError)
	flags.StringVar(&o.PlanDir, "plan", "", "folder with the plan and the gateway's token")
	flags.StringVar(&o.SharedDir, "work", "", "folder that the pod's containers share")
	flags.StringVar(&o.ResultPath, "result", "", "file to write the result to")
	flags.Func("secret", "folder with a location's Secret", appendTo(&o.SecretDirs))
	flags.StringVar(&o.InstallProgram, InstallFlag[1:], "", "copy this program into the shared folder; run no command")
	flags.Func("input", "NAME=PATH of an input to put in place", appendTo(&o.Inputs))
	flags.StringVar(&o.SendDir, "send", "", "unpack artifacts in this folder and send them; run no command")
	flags.StringVar(&o.FetchDir, FetchFlag[1:], "", "folder of the container that fetches inputs behind a service mesh")
	flags.BoolVar(&o.StaysUp, StayFlag[1:], false, "after fetching the inputs, wait for a stop signal")
	flags.StringVar(&o.WorkingDir, "dir", "", "working folder of the command")
	flags.DurationVar(&o.GracePeriod, "grace", defaultGracePeriod, "grace period of the pod")
	flags.BoolVar(&o.HasNextStep, "early", false, "another step follows this one")
	flags.IntVar(&o.ContainerCount, "containers", 1, "number of containers in the pod")
	return flags
}

// runBeforeCommand calls prepare, which a stop signal cancels, and returns an exit code that is 0 if the command may
// start. If prepare fails, it writes a result that says why.
func (o Options) runBeforeCommand(prepare func(context.Context) error) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	err := prepare(ctx)
	switch {
	case ctx.Err() != nil:
		return exitStopped, nil
	case err == nil:
		return 0, nil
	}
	return ExitFailed, errors.Join(err, o.writeResult(Result{Failure: inputFailure(err), NotStarted: true}))
}

func (o Options) writeResult(result Result) error {
	if err := os.WriteFile(o.ResultPath, result.Encode(), 0o666); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return nil
}
