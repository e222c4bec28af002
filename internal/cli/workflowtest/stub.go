package workflowtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/kinds/approval"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/nested"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	defaultStubDuration = time.Second
	defaultApprover     = "tester"
	// daemonIP is in a range that is reserved for documentation.
	daemonIP = "192.0.2.1"
)

// placeholders holds, by type, the JSON of an output that the workflow requires and no stub gives.
var placeholders = map[v1alpha1.ValueType]v1alpha1.Value{
	"":                    {Raw: []byte(`"stub"`)},
	v1alpha1.TypeString:   {Raw: []byte(`"stub"`)},
	v1alpha1.TypeInteger:  {Raw: []byte(`0`)},
	v1alpha1.TypeNumber:   {Raw: []byte(`0`)},
	v1alpha1.TypeBoolean:  {Raw: []byte(`false`)},
	v1alpha1.TypeArray:    {Raw: []byte(`[]`)},
	v1alpha1.TypeObject:   {Raw: []byte(`{}`)},
	v1alpha1.TypeArtifact: v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: "stub"}}.Value(),
}

// statusCodes holds the `statusCode` of an http stage that got a response, by the reason with which it ends.
var statusCodes = map[string]v1alpha1.Value{
	"":                         {Raw: []byte("200")},
	v1alpha1.ReasonBadResponse: {Raw: []byte("500")},
}

// startStub starts a launch that does what the stub with a key says. If the key is empty, the launch succeeds.
func (e *execution) startStub(key string, launch attempt.Launch) func(attempt.Launch) attempt.Observation {
	if err := render(launch); err != nil {
		return endsIn(attempt.EndedInError(v1alpha1.ReasonExpression, err.Error()))
	}
	stub := e.testCase.Stubs[key]
	e.isStubbed = true
	e.usedStubs.Insert(key)
	duration, _ := expr.Vars{}.RenderDuration(stub.Duration, defaultStubDuration) // Check has parsed it.
	startedAt, endsAt := e.now, e.now.Add(duration)
	return func(launch attempt.Launch) attempt.Observation {
		outcome := stubOutcome(stub, launch)
		switch {
		case launch.Status.Stop != nil:
			return attempt.EndedIn(launch.Status.Stop.State)
		case launch.Daemon && outcome.Phase == v1alpha1.PhaseSucceeded:
			return attempt.Observation{Progress: attempt.Running, TimeoutStart: startedAt, IP: daemonIP}
		case launch.Now.Before(endsAt):
			return attempt.Observation{Progress: attempt.Running, TimeoutStart: startedAt, RecheckAt: endsAt}
		}
		if launch.Work.Approval != nil {
			launch.Spec.Result = &v1alpha1.StageResult{CompletedBy: cmp.Or(stub.CompletedBy, defaultApprover)}
		}
		observation, err := e.endStub(stub, launch, outcome)
		if err != nil {
			e.err = fmt.Errorf("the stub %s: %w", key, err)
		}
		return observation
	}
}

// render builds what the launch's real executor would, so that an expression that would fail there fails here too.
func render(launch attempt.Launch) (err error) {
	switch work := launch.Work; {
	case kinds.IsPod(work):
		_, err = pod.Build(launch, pod.Image{})
	case kinds.IsCall(work):
		err = call.CheckRenders(launch)
	case work.Approval != nil:
		_, err = approval.Render(work.Approval, launch.Vars)
	case work.Uses != nil:
		_, err = nested.Build(launch)
	}
	return err
}

// stubOutcome returns how a stub ends in the launch's attempt. What the stub leaves out is what is usual for the kind.
func stubOutcome(stub Stub, launch attempt.Launch) v1alpha1.Outcome {
	hasExitCode := kinds.Of(launch.Work).HasFiles
	failure := stub.Fail
	if failure == nil || failure.Attempts > 0 && launch.History.Attempt > failure.Attempts {
		outcome := v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}}
		if hasExitCode {
			outcome.ExitCode = new(int32(0))
		}
		return outcome
	}

	outcome := v1alpha1.Outcome{ExitCode: failure.ExitCode}
	outcome.Phase = cmp.Or(failure.Phase, v1alpha1.PhaseFailed)
	reason, message := v1alpha1.ReasonFail, "its stub failed"
	switch isError := outcome.Phase == v1alpha1.PhaseError; {
	case isError && kinds.IsPod(launch.Work):
		reason = v1alpha1.ReasonPodLost
	case isError:
		reason = v1alpha1.ReasonRequestFailed
	case hasExitCode:
		outcome.ExitCode = cmp.Or(failure.ExitCode, new(int32(1)))
		reason, message = v1alpha1.ReasonExitCode, fmt.Sprintf("exit code %d", *outcome.ExitCode)
	case launch.Work.HTTP != nil:
		reason = v1alpha1.ReasonBadResponse
	case launch.Work.Approval != nil:
		reason = v1alpha1.ReasonRejected
	}
	outcome.Reason = cmp.Or(failure.Reason, reason)
	outcome.Message = cmp.Or(failure.Message, message)
	return outcome
}

// endStub returns the observation of a stub that has ended, with its outputs. An error is a mistake in the stub.
func (e *execution) endStub(stub Stub, launch attempt.Launch, outcome v1alpha1.Outcome) (attempt.Observation, error) {
	hasSucceeded := outcome.Phase == v1alpha1.PhaseSucceeded
	// A call and a `resource` stage compute their outputs after a failure too.
	hasResult := kinds.Of(launch.Work).OutputScope != nil
	source := outputs.Source{
		Stored:          map[string]ref.Val{},
		Evaluate:        hasSucceeded || hasResult,
		DescribeMissing: func(v1alpha1.Output) string { return "its stub does not give it" },
	}
	declared := e.listOutputs(stub, launch)
	for i := range declared {
		output := &declared[i]
		// Such a `value` can read a response or an object, which a stub does not have.
		if hasResult && readsResult(output) {
			output.Value = nil
		}
		value, isGiven := stub.Outputs[output.Name]
		switch {
		case isGiven:
		case launch.Work.HTTP != nil && output.Name == outputs.StatusCode && statusCodes[outcome.Reason].Raw != nil:
			value = statusCodes[outcome.Reason]
		case hasSucceeded && output.Value == nil && !output.Optional && output.Default == nil:
			value = placeholders[output.Type]
		default:
			continue
		}
		rendered, err := launch.Vars.RenderAs(value, output.Type)
		if err != nil {
			return attempt.EndedIn(outcome.State), fmt.Errorf("outputs.%s: %w", output.Name, err)
		}
		output.Value = nil
		source.Stored[output.Name] = rendered
	}

	values, failure := outputs.Collect(declared, launch.Vars, source)
	if failure != nil && hasSucceeded {
		outcome.State = *failure
	}
	return attempt.Observation{Progress: attempt.Ended, Outcome: outcome, Outputs: values}, nil
}

// listOutputs returns a copy of the outputs that the launch's work declares, with the others that it has.
func (e *execution) listOutputs(stub Stub, launch attempt.Launch) []v1alpha1.Output {
	declared := slices.Clone(launch.Work.Outputs)
	if launch.Work.Uses != nil {
		declared = nil
		for _, output := range e.stage.node.DeclaredOutputs() {
			replacement := v1alpha1.Output{Name: output.Name, Type: e.stage.node.OutputType(output.Name)}
			// A default that reads something is written for the nested run's scope, which does not exist.
			if len(expr.ValueReads(output.Default)) == 0 {
				replacement.Default = output.Default
			}
			declared = append(declared, replacement)
		}
	}
	names := slices.Sorted(maps.Keys(stub.Outputs))
	if launch.Work.HTTP != nil {
		names = append(names, outputs.StatusCode)
	}
	for _, name := range names {
		if !slices.ContainsFunc(declared, func(output v1alpha1.Output) bool { return output.Name == name }) {
			declared = append(declared, v1alpha1.Output{Name: name, Type: kinds.Of(launch.Work).BuiltInOutputs[name]})
		}
	}
	return declared
}

// readsResult reports whether an output's `value` reads the request, the response or the object of its work.
func readsResult(output *v1alpha1.Output) bool {
	reads := expr.ValueReads(output.Value)
	return reads.MayRead("request") || reads.MayRead("response") || reads.MayRead("resource")
}
