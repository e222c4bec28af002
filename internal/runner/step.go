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
	// minGracePeriod is the shortest time that the kubelet waits between its stop signal and SIGKILL.
	minGracePeriod = 2 * time.Second
	// maxSaveTime is the longest part of the grace period that is reserved for saving the outputs.
	maxSaveTime = 30 * time.Second
)

// KillDelay returns how long a command may take to end after a stop signal. If it has outputs, half of the grace
// period, but at most maxSaveTime, is reserved for saving them.
func KillDelay(gracePeriod time.Duration, hasOutputs bool) time.Duration {
	gracePeriod = max(gracePeriod, minGracePeriod)
	if !hasOutputs {
		return gracePeriod
	}
	return gracePeriod - min(gracePeriod/2, maxSaveTime)
}

// runStep does all the work of a step's container, and returns the exit code.
func (s *Session) runStep(options Options, command []string) (int, error) {
	code, toSend, err := s.runCommand(options, command)
	if options.HasNextStep {
		return code, err
	}
	return code, errors.Join(err, s.writeSendList(toSend))
}

// runCommand puts the inputs in place, runs the command and saves its outputs. It returns the exit code and, if
// everything has succeeded, the outputs that were uploaded to the gateway.
func (s *Session) runCommand(options Options, command []string) (int, map[string]OutputRef, error) {
	// Signals are caught from here until the runner exits. That way, a signal that arrives before the command starts
	// is not lost, and one that arrives after the command ends does not interrupt an upload.
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	code, err := options.runBeforeCommand(func(ctx context.Context) error { return s.prepareFiles(ctx, options) })
	if code != 0 {
		return code, nil, err
	}

	// Only the last step's standard output can be an output.
	var stdout *headBuffer
	isFromStdout := func(output Output) bool { return output.Path == "" }
	if options.HasNextStep {
		s.Outputs = slices.DeleteFunc(s.Outputs, isFromStdout)
	} else if slices.ContainsFunc(s.Outputs, isFromStdout) {
		stdout = &headBuffer{}
	}
	killDelay := KillDelay(options.GracePeriod, len(s.Outputs) > 0 || s.Checkpoint != nil)
	s.checkpointSaver = s.startSavingCheckpoints()
	defer s.checkpointSaver.abandon()
	exit, err := supervise(command, stdout, signals, killDelay)
	s.checkpointSaver.stopWaiting()
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", Program, err)
		return exit.code, nil, options.writeResult(Result{StartError: fmt.Sprintf("%.200s", err)})
	}
	// The checkpoint is saved between two steps, since the next one may never start. That can take a while.
	if s.Checkpoint != nil && options.HasNextStep && exit.code == 0 && exit.cause != EndedByStop {
		reportUnsavedCheckpoint(s.saveLastCheckpoint(exit))
		if hasStopSignal(signals) {
			exit.cause = EndedByStop
		}
	}
	// A command that was told to stop may exit with 0 although its work is half done. The kubelet must not start the
	// next step after that, and the outputs must not be sent to their locations.
	if exit.cause == EndedByStop && exit.code == 0 {
		exit.code = exitStopped
	}
	toSend, err := s.saveOutputs(options, exit, stdout)
	return exit.code, toSend, err
}

// hasStopSignal takes the signals that have arrived, and reports whether one of them asks for a stop.
func hasStopSignal(signals <-chan os.Signal) bool {
	for len(signals) > 0 {
		if isStopSignal(<-signals) {
			return true
		}
	}
	return false
}

// prepareFiles puts the step's inputs in place, and changes to its working folder.
func (s *Session) prepareFiles(ctx context.Context, options Options) error {
	// A pod that mounts the runner from its image has no init container.
	if err := makeFolders(s.sharedDir); err != nil {
		return err
	}
	if err := s.waitForFetcher(ctx); err != nil {
		return err
	}
	if len(options.Inputs) > 0 {
		if err := s.reclaimWorkingFolder(options.Inputs); err != nil {
			return err
		}
	}
	if err := s.placeInputs(ctx, options.Inputs); err != nil {
		return err
	}
	if err := s.restoreCheckpoint(ctx); err != nil {
		return err
	}
	return enterWorkingDir(options.WorkingDir)
}

// saveOutputs uploads the outputs of a command that has ended, and writes the result. If the command and the uploads
// have succeeded, it returns the outputs that the gateway has.
func (s *Session) saveOutputs(options Options, exit commandExit, stdout *headBuffer) (map[string]OutputRef, error) {
	succeeded := exit.code == 0
	var commandMessage string
	if !succeeded {
		commandMessage = readCommandMessage(options.ResultPath)
	}
	write := func(result Result) error {
		room := max(0, MaxResultSize-len(result.Encode()))
		result.CommandMessage = strings.ToValidUTF8(commandMessage[:min(room, len(commandMessage))], "")
		return options.writeResult(result)
	}
	// The result so far is written before each upload, in case the container is killed during that upload.
	writeSoFar := func(result Result) error {
		return write(result.withoutLargestOutputs(ResultSizeLimit(options.ContainerCount)))
	}

	result := s.collectTexts(stdout)
	result.EndCause = exit.cause
	if err := writeSoFar(result); err != nil {
		return nil, err
	}
	if options.HasNextStep && succeeded {
		return nil, nil // The step that ends the pod uploads the outputs.
	}
	// After a failure, the checkpoint goes first, because the next attempt needs it and the grace period may be short.
	if !succeeded {
		reportUnsavedCheckpoint(s.saveLastCheckpoint(exit))
	}
	s.checkpointSaver.abandon()
	s.uploadOutputs(context.Background(), &result, succeeded, writeSoFar)
	if succeeded && result.Failure != nil {
		reportUnsavedCheckpoint(s.saveLastCheckpoint(exit))
	}
	err := write(s.FitResult(context.Background(), result, options.ContainerCount))
	if err != nil || !succeeded || result.Failure != nil {
		return nil, err
	}
	return result.Refs, nil
}
