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
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// The programs. The courier is the runner with the means to reach locations.
const (
	Program = "windlass-runner"
	Courier = "windlass-courier"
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

// Job is what the runner is asked to do in one container. Each path is an argument of its own, so
// that local mode can map it.
type Job struct {
	// PlanDir holds the plan and the files for reaching the gateway. WorkDir is shared by the containers.
	PlanDir, WorkDir string
	// ResultPath is the container's termination message file.
	ResultPath string
	// Secrets lists the folders that hold the Secrets of locations.
	Secrets []string

	// Install is the program to copy into WorkDir. It is set in the init container, and the rest is not.
	Install string

	// Inputs holds NAME=PATH for each input to put in place, in order.
	Inputs []string
	// Early is true of a step that another follows.
	Early bool
	// Containers counts the pod's, which share the room for termination messages.
	Containers int
}

// Args returns the arguments that make the runner do the job. A step's command follows them.
func (j Job) Args() []string {
	args := []string{"-plan", j.PlanDir, "-work", j.WorkDir, "-result", j.ResultPath}
	for _, dir := range j.Secrets {
		args = append(args, "-secret", dir)
	}
	if j.Install != "" {
		return append(args, InstallFlag, j.Install)
	}
	for _, input := range j.Inputs {
		args = append(args, "-input", input)
	}
	if j.Early {
		args = append(args, "-early")
	}
	return append(args, "-containers", strconv.Itoa(j.Containers), "--")
}

// InstallFlag is followed by the program to install. LinkFlag has the running one linked to instead.
const (
	InstallFlag = "-install"
	LinkFlag    = "-link"
)

// Main runs the program and returns its exit code. Outside is nil but in the courier.
func Main(args []string, outside Outside) int {
	code, err := dispatch(args, outside)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return exitRunnerFailed
	}
	return code
}

func dispatch(args []string, outside Outside) (int, error) {
	var job Job
	list := func(into *[]string) func(string) error {
		return func(value string) error { *into = append(*into, value); return nil }
	}
	flags := flag.NewFlagSet(Program, flag.ContinueOnError)
	flags.StringVar(&job.PlanDir, "plan", "", "folder with the plan and the gateway's token")
	flags.StringVar(&job.WorkDir, "work", "", "folder that the pod's containers share")
	flags.StringVar(&job.ResultPath, "result", "", "file to write the result to")
	flags.Func("secret", "folder with a location's Secret", list(&job.Secrets))
	flags.StringVar(&job.Install, InstallFlag[1:], "", "program to copy into the work folder, in the place of running a command")
	link := flags.Bool(LinkFlag[1:], false, "link to this program, and copy none")
	flags.Func("input", "NAME=PATH of an input to put in place", list(&job.Inputs))
	flags.BoolVar(&job.Early, "early", false, "another step follows")
	flags.IntVar(&job.Containers, "containers", 1, "number of containers in the pod")
	if flags.Parse(args) != nil || (job.Install == "") == (flags.NArg() == 0) {
		return 0, errors.New("give -install PROGRAM, or -- COMMAND")
	}
	session, err := Open(job.PlanDir)
	if err != nil {
		return 0, err
	}
	session.outside, session.secrets, session.workDir = outside, job.Secrets, job.WorkDir
	if job.Install == "" {
		return session.run(job, flags.Args())
	}
	if err := session.install(job.Install, *link); err != nil {
		return 0, err
	}
	return job.prepare(session.stageInputs)
}

// prepare does what must come before the command, and reports why if it cannot.
func (j Job) prepare(work func(context.Context) error) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	err := work(ctx)
	switch {
	case ctx.Err() != nil:
		return exitBySignal + int(syscall.SIGTERM), nil
	case err == nil:
		return 0, nil
	}
	return exitRunnerFailed, errors.Join(err, j.report(Result{Verdict: inputVerdict(err), Unstarted: true}))
}

func (j Job) report(result Result) error { return os.WriteFile(j.ResultPath, result.Encode(), 0o666) }

func (s *Session) run(job Job, command []string) (int, error) {
	if code, err := job.prepare(func(ctx context.Context) error { return s.placeInputs(ctx, job.Inputs) }); code != 0 {
		return code, err
	}
	var stdout *head
	if job.Early {
		s.Outputs = slices.DeleteFunc(s.Outputs, func(output Source) bool { return output.Path == "" })
	} else if slices.ContainsFunc(s.Outputs, func(output Source) bool { return output.Path == "" }) {
		stdout = &head{}
	}
	code, err := supervise(command, stdout)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return code, job.report(Result{StartError: fmt.Sprintf("%.200s", err)})
	}
	var note string
	if code != 0 {
		note = readNote(job.ResultPath)
	}
	write := func(result Result) error {
		room := max(0, MaxResult-len(result.Encode()))
		result.Note = strings.ToValidUTF8(note[:min(room, len(note))], "")
		return job.report(result)
	}
	// What needs no gateway is reported first, in case the container is killed during a transfer.
	result := collect(s.Outputs, stdout)
	if err := write(result.fitted(Limit(job.Containers))); err != nil || job.Early && code == 0 {
		return code, err
	}
	s.deliver(context.Background(), &result, code == 0)
	return code, write(s.Shorten(context.Background(), result, job.Containers))
}
