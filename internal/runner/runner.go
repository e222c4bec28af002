// Package runner is the small program around a step's command. It decides nothing: it puts the
// inputs in place, runs the command, and reports its outputs in the termination message.
package runner

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// The programs. The courier is the runner with the means to reach locations.
const (
	Program        = "windlass-runner"
	CourierProgram = "windlass-courier"
)

// The folders in the work folder, beside the program.
const (
	InputsDir  = "inputs"
	OutputsDir = "outputs"
	// MountsDir has an entry for each input that is mounted at a path of its own.
	MountsDir  = "mounts"
	scratchDir = "scratch"
)

// The variables that name the folders for inputs and outputs, and the one that steps share.
const (
	InputsEnv    = "INPUTS"
	OutputsEnv   = "OUTPUTS"
	WorkspaceEnv = "WORKSPACE"
)

// exitRunnerFailed is the exit code when the runner itself fails, as for env(1) and timeout(1).
const exitRunnerFailed = 125

// defaultGracePeriod is that of Kubernetes.
const defaultGracePeriod = 30 * time.Second

// Options is what the runner is asked to do in one container. Each path is an argument of its own, so
// that local mode can map it.
type Options struct {
	// PlanDir holds the plan and the files for reaching the gateway. WorkDir is shared by the containers.
	PlanDir, SharedDir string
	// ResultPath is the container's termination message file.
	ResultPath string
	// SecretDirs lists the folders that hold the Secrets of locations.
	SecretDirs []string

	// InstallProgram is the program to copy into WorkDir. It is set in the init container, and the rest is not.
	InstallProgram string

	// SendDir is the folder in which the sender unpacks what it sends. It is set in the sender's container,
	// and the rest is not.
	SendDir string

	// Inputs holds NAME=PATH for each input to put in place, in order.
	Inputs []string
	// Dir, if set, is the working folder to make and enter once the inputs are in place.
	WorkingDir string
	// GracePeriod is the pod's: the time from the kubelet's stop signal until it kills the container.
	GracePeriod time.Duration
	// HasNextStep is true of a step that another follows.
	HasNextStep bool
	// ContainerCount counts the pod's, which share the room for termination messages.
	ContainerCount int
}

// Args returns the arguments that make the runner do the job. A step's command follows them.
func (j Options) Args() []string {
	args := []string{"-plan", j.PlanDir, "-work", j.SharedDir, "-result", j.ResultPath}
	for _, dir := range j.SecretDirs {
		args = append(args, "-secret", dir)
	}
	if j.InstallProgram != "" {
		return append(args, InstallFlag, j.InstallProgram)
	}
	if j.SendDir != "" {
		return append(args, "-send", j.SendDir)
	}
	for _, input := range j.Inputs {
		args = append(args, "-input", input)
	}
	if j.WorkingDir != "" {
		args = append(args, "-dir", j.WorkingDir)
	}
	if j.HasNextStep {
		args = append(args, "-early")
	}
	return append(args, "-grace", j.GracePeriod.String(), "-containers", strconv.Itoa(j.ContainerCount), "--")
}

// InstallFlag is followed by the program to install. LinkFlag has the running one linked to instead.
const (
	InstallFlag = "-install"
	LinkFlag    = "-link"
)

// Main runs the program and returns its exit code. Outside is nil but in the courier.
func Main(args []string, outside LocationClient) int {
	code, err := dispatch(args, outside)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return exitRunnerFailed
	}
	return code
}

func dispatch(args []string, outside LocationClient) (int, error) {
	var job Options
	list := func(into *[]string) func(string) error {
		return func(value string) error { *into = append(*into, value); return nil }
	}
	flags := flag.NewFlagSet(Program, flag.ContinueOnError)
	flags.StringVar(&job.PlanDir, "plan", "", "folder with the plan and the gateway's token")
	flags.StringVar(&job.SharedDir, "work", "", "folder that the pod's containers share")
	flags.StringVar(&job.ResultPath, "result", "", "file to write the result to")
	flags.Func("secret", "folder with a location's Secret", list(&job.SecretDirs))
	flags.StringVar(&job.InstallProgram, InstallFlag[1:], "", "program to copy into the work folder, in the place of running a command")
	link := flags.Bool(LinkFlag[1:], false, "link to this program, and copy none")
	flags.Func("input", "NAME=PATH of an input to put in place", list(&job.Inputs))
	flags.StringVar(&job.SendDir, "send", "", "folder to unpack artifacts in; send them, and run no command")
	flags.StringVar(&job.WorkingDir, "dir", "", "working folder of the command")
	flags.DurationVar(&job.GracePeriod, "grace", defaultGracePeriod, "grace period of the pod")
	flags.BoolVar(&job.HasNextStep, "early", false, "another step follows")
	flags.IntVar(&job.ContainerCount, "containers", 1, "number of containers in the pod")
	if flags.Parse(args) != nil || (job.InstallProgram == "" && job.SendDir == "") == (flags.NArg() == 0) {
		return 0, errors.New("give -install PROGRAM, -send FOLDER, or -- COMMAND")
	}
	session, err := OpenSession(job.PlanDir)
	if err != nil {
		return 0, err
	}
	session.outside, session.secrets, session.workDir = outside, job.SecretDirs, job.SharedDir
	if job.SendDir != "" {
		return session.runSender(job)
	}
	if job.InstallProgram == "" {
		return session.run(job, flags.Args())
	}
	if err := session.install(job.InstallProgram, *link); err != nil {
		return 0, err
	}
	return job.prepare(session.stageInputs)
}

// prepare does what must come before the command, and reports why if it cannot.
func (j Options) prepare(work func(context.Context) error) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	err := work(ctx)
	switch {
	case ctx.Err() != nil:
		return exitStopped, nil
	case err == nil:
		return 0, nil
	}
	return exitRunnerFailed, errors.Join(err, j.report(Result{Failure: inputVerdict(err), NotStarted: true}))
}

func (j Options) report(result Result) error {
	return os.WriteFile(j.ResultPath, result.Encode(), 0o666)
}
