// Package runner is the small program around a step's command. It decides nothing: it runs the
// command, and reports the text of its outputs in the termination message.
package runner

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The names in the folder that Install fills.
const (
	Program    = "windlass-runner"
	OutputsDir = "outputs"
)

// The variables that name the folder for outputs, and the one that steps share.
const (
	OutputsEnv   = "OUTPUTS"
	WorkspaceEnv = "WORKSPACE"
)

// exitRunnerFailed is the exit code when the runner itself fails, as for env(1) and timeout(1).
const exitRunnerFailed = 125

// Job is what the runner is asked to do.
type Job struct {
	// ResultPath is the container's termination message file.
	ResultPath string
	Outputs    []Source
	// Limit is the size of the largest report that will arrive whole. Zero stands for MaxResult.
	Limit int
}

// Source says where an output's text comes from: the file at Path, or else standard output.
type Source struct{ Name, Path string }

// Args returns the arguments that make the runner do the job. The command follows them.
func (j Job) Args() []string {
	args := []string{"exec", "-result", j.ResultPath}
	if j.Limit > 0 && j.Limit < MaxResult {
		args = append(args, "-limit", strconv.Itoa(j.Limit))
	}
	for _, output := range j.Outputs {
		args = append(args, "-output", output.Name+"="+output.Path)
	}
	return append(args, "--")
}

// InstallArgs returns the arguments that make the runner copy itself into dir.
func InstallArgs(dir string) []string { return []string{"install", dir} }

// Main runs the program and returns its exit code.
func Main(args []string) int {
	code, err := dispatch(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return exitRunnerFailed
	}
	return code
}

func dispatch(args []string) (int, error) {
	if len(args) == 2 && args[0] == "install" {
		return 0, install(args[1])
	}
	var job Job
	flags := flag.NewFlagSet(Program, flag.ContinueOnError)
	flags.StringVar(&job.ResultPath, "result", "", "file to write the result to")
	flags.IntVar(&job.Limit, "limit", MaxResult, "most bytes in the result")
	flags.Func("output", "NAME=PATH, or NAME= for standard output", func(value string) error {
		name, path, _ := strings.Cut(value, "=")
		job.Outputs = append(job.Outputs, Source{Name: name, Path: path})
		return nil
	})
	if len(args) == 0 || args[0] != "exec" || flags.Parse(args[1:]) != nil || flags.NArg() == 0 {
		return 0, errors.New("usage: install DIR | exec -result FILE [-limit BYTES] [-output NAME=PATH]... -- COMMAND")
	}
	return job.run(flags.Args())
}

// install copies this program into dir, and makes a folder for outputs that any user can write.
func install(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	program, outputs := filepath.Join(dir, Program), filepath.Join(dir, OutputsDir)
	target, err := os.Create(program)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chmod(program, 0o755), os.MkdirAll(outputs, 0o777), os.Chmod(outputs, 0o777))
}

func (j Job) run(command []string) (int, error) {
	var stdout *head
	if slices.ContainsFunc(j.Outputs, func(output Source) bool { return output.Path == "" }) {
		stdout = &head{}
	}
	var result Result
	code, err := supervise(command, stdout)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		result.StartError = fmt.Sprintf("%.200s", err)
	} else {
		result = collect(j.Outputs, stdout, j.Limit)
	}
	if code != 0 {
		result.Note = readNote(j.ResultPath, MaxResult-len(result.Encode()))
	}
	return code, os.WriteFile(j.ResultPath, result.Encode(), 0o666)
}
