package pod

import (
	"cmp"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/outputs"
)

// note returns what a command left in its termination message. A runner that was killed has not framed it.
func note(message string, work *v1alpha1.Work) string {
	if kinds.MovesFiles(work) && runner.IsResult(message) {
		result, _ := runner.DecodeResult(message) // a report that was cut has lost its note
		message = result.CommandMessage
	}
	return strings.TrimSpace(message)
}

// collect adds to the observation of an ended pod the outputs that its termination message reports.
func collect(seen *attempt.Observation, message string, launch attempt.Launch) {
	if launch.Work.Resource != nil {
		collectResource(seen, message, launch)
		return
	}
	var (
		result  runner.Result
		problem *v1alpha1.State
	)
	if kinds.MovesFiles(launch.Work) {
		result, problem = readResult(message, launch.Vars)
	}
	state := &seen.Outcome.State
	succeeded := state.Phase == v1alpha1.PhaseSucceeded
	values, unmet := outputs.Collect(launch.Work.Outputs, launch.Vars, outputs.Source{
		Texts: result.Texts, Stored: stored(result, launch.Work.Outputs), Evaluate: succeeded,
		DescribeMissing: func(output v1alpha1.Output) string {
			return fmt.Sprintf("the step did not write %s; write it, give the output a default, or make it optional", outputPath(output))
		},
	})
	seen.Outputs = values
	switch problem = cmp.Or(verdict(result.Failure), problem, unmet); {
	case result.StartError != "":
		*state = startError(result.StartError)
	case result.NotStarted && state.Reason == v1alpha1.ReasonExitCode:
		*state, seen.Outcome.ExitCode = *problem, nil
	case problem != nil && succeeded:
		*state = *problem
	}
}

func stored(result runner.Result, declared []v1alpha1.Output) map[string]ref.Val {
	values := map[string]ref.Val{}
	for _, output := range declared {
		kept, found := result.Refs[output.Name]
		if blob := v1alpha1.Blob(kept.Blob); found && output.Type == v1alpha1.TypeArtifact {
			artifact := v1alpha1.Artifact{Blob: &blob, Folder: kept.IsDir, Name: kept.Name, Size: kept.UnpackedSize}
			values[output.Name] = expr.NewArtifact(artifact)
		} else if found {
			values[output.Name] = expr.NewRef(v1alpha1.ValueRef{Blob: blob, Type: cmp.Or(output.Type, v1alpha1.TypeString)})
		}
	}
	return values
}

func verdict(given *runner.Failure) *v1alpha1.State {
	if given == nil {
		return nil
	}
	state := &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: given.Reason, Message: given.Message}
	if given.IsStepFault {
		state.Phase = v1alpha1.PhaseFailed
	}
	return state
}

// readResult also fetches a report that was too long for a termination message.
func readResult(message string, vars expr.Vars) (runner.Result, *v1alpha1.State) {
	result, err := runner.DecodeResult(message)
	if err == nil && result.ResultBlob != nil {
		whole, unread := vars.Load(expr.NewRef(v1alpha1.ValueRef{Blob: v1alpha1.Blob(*result.ResultBlob), Type: v1alpha1.TypeString}))
		if unread != nil {
			return result, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonTransferFailed, Message: fmt.Sprintf("outputs: %v", unread)}
		}
		message, _ = expr.ToText(whole) // it is a string
		result, err = runner.DecodeResult(message)
	}
	switch problem := result.OutputProblem; {
	case err != nil:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRunnerFailed, Message: fmt.Sprintf(
			"%v, so the outputs are lost; the kubelet passes on at most 12 KiB divided by the number of the pod's containers", err)}
	case problem == nil:
		return result, nil
	case problem.Limit > 0:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonTransferFailed, Message: fmt.Sprintf(
			"output %s: it did not reach the gateway", problem.Output)}
	case problem.Size > 0:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge, Message: fmt.Sprintf(
			"output %s: its %d bytes are over the limit of 16 MiB for a value: set type: artifact", problem.Output, problem.Size)}
	default:
		return result, &v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputInvalid, Message: fmt.Sprintf(
			"output %s: %s", problem.Output, problem.Detail)}
	}
}
