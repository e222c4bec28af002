package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// minGracePeriod is the least that the kubelet waits between its stop signal and SIGKILL.
	minGracePeriod = 2 * time.Second
	// maxSaveTime bounds the part of the grace period that is kept for saving the outputs.
	maxSaveTime = 30 * time.Second
)

// killDelay returns how long a command may take to end after a stop signal. If it has outputs, half of
// the grace period, but at most maxSaveTime, is kept for saving them.
func killDelay(gracePeriod time.Duration, hasOutputs bool) time.Duration {
	gracePeriod = max(gracePeriod, minGracePeriod)
	if !hasOutputs {
		return gracePeriod
	}
	return gracePeriod - min(gracePeriod/2, maxSaveTime)
}

// run is the job of a step's container. It returns the exit code.
func (s *Session) run(job Options, command []string) (int, error) {
	code, toSend, err := s.runCommand(job, command)
	if job.HasNextStep {
		return code, err
	}
	return code, errors.Join(err, s.handOver(toSend))
}

// runCommand places the inputs, runs the command and saves its outputs. If all of that succeeds, it also
// returns the outputs that the gateway has.
func (s *Session) runCommand(job Options, command []string) (int, map[string]OutputRef, error) {
	// Signals are caught from here on, so that none is lost before the command starts or ends an upload after it.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	code, err := job.prepare(func(ctx context.Context) error { return s.prepareFiles(ctx, job) })
	if code != 0 {
		return code, nil, err
	}
	var stdout *head
	fromStdout := func(output Output) bool { return output.Path == "" }
	if job.HasNextStep {
		s.Outputs = slices.DeleteFunc(s.Outputs, fromStdout)
	} else if slices.ContainsFunc(s.Outputs, fromStdout) {
		stdout = &head{}
	}
	ended, err := supervise(command, stdout, signals, killDelay(job.GracePeriod, len(s.Outputs) > 0))
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return ended.code, nil, job.report(Result{StartError: fmt.Sprintf("%.200s", err)})
	}
	// The kubelet must not go on to the next step, nor may the outputs be sent, after half-done work.
	if ended.end == EndedByStop && ended.code == 0 {
		ended.code = exitStopped
	}
	toSend, err := s.save(job, ended, stdout)
	return ended.code, toSend, err
}

func (s *Session) prepareFiles(ctx context.Context, job Options) error {
	if len(job.Inputs) > 0 {
		if err := reclaimWorkingFolder(job.Inputs); err != nil {
			return err
		}
	}
	if err := s.placeInputs(ctx, job.Inputs); err != nil {
		return err
	}
	return enter(job.WorkingDir)
}

// save stores and reports the outputs of a command that has ended. If the command and the transfers have
// succeeded, it returns the outputs that the gateway has.
func (s *Session) save(job Options, ended exit, stdout *head) (map[string]OutputRef, error) {
	succeeded := ended.code == 0
	var note string
	if !succeeded {
		note = readNote(job.ResultPath)
	}
	write := func(result Result) error {
		room := max(0, MaxResultSize-len(result.Encode()))
		result.CommandMessage = strings.ToValidUTF8(note[:min(room, len(note))], "")
		return job.report(result)
	}
	// What is safe so far is reported before each transfer, in case the container is killed during it.
	checkpoint := func(result Result) error { return write(result.fitted(ResultSizeLimit(job.ContainerCount))) }
	result := collect(s.Outputs, stdout)
	result.EndCause = ended.end
	if err := checkpoint(result); err != nil || job.HasNextStep && succeeded {
		return nil, err
	}
	s.deliver(context.Background(), &result, succeeded, checkpoint)
	err := write(s.FitResult(context.Background(), result, job.ContainerCount))
	if err != nil || !succeeded || result.Failure != nil {
		return nil, err
	}
	return result.Refs, nil
}
