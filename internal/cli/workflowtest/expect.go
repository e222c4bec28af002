package workflowtest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

// maxShownValue is the most bytes of a value in a message.
const maxShownValue = 500

// Result is what came of a case.
type Result struct {
	Name string
	// Problems has a sentence for each expectation that was not met. It is empty if the case has passed.
	Problems []string
	// Duration is in real time.
	Duration time.Duration
}

// Run runs a case in which Check has found no mistake.
func (s *Subject) Run(testCase *Case) Result {
	startedAt := time.Now()
	c := comparison{}
	if sim, err := s.simulate(testCase); err != nil {
		c.problems = []string{err.Error()}
	} else {
		c.simulation = sim
		c.checkStubsCouldApply()
		c.compareRun(testCase.Expect)
	}
	return Result{Name: testCase.Name, Problems: c.problems, Duration: time.Since(startedAt)}
}

// comparison compares a simulation that has ended with expectations.
type comparison struct {
	*simulation
	problems []string
}

func (c *comparison) addf(format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf(format, args...))
}

// checkStubsCouldApply reports the stubs that no run could have used. One for a stage that was skipped is no mistake.
func (c *comparison) checkStubsCouldApply() {
	for _, key := range slices.Sorted(maps.Keys(c.testCase.Stubs)) {
		if c.usedStubs.Has(key) {
			continue
		}
		if err := c.findImpossiblePart(key); err != nil {
			c.addf("the stub %s was not used: %v", key, err)
		}
	}
}

func (c *comparison) compareRun(expected RunExpectation) {
	status := &c.root.Status
	c.comparePhase("the run", status.State, expected.phase())
	c.compareOutputs("the run", outputs.OfRun(status), expected.Outputs)
	for _, path := range slices.Sorted(maps.Keys(expected.Stages)) {
		c.compareStage(path, expected.Stages[path])
	}
}

func (c *comparison) compareStage(path string, expected StageExpectation) {
	got := c.records[path]
	if got == nil {
		if err := c.findImpossiblePart(path); err != nil {
			c.addf("%s does not exist: %v", path, err)
			return
		}
		state := v1alpha1.State{Phase: v1alpha1.PhaseOmitted, Message: "its loop or its nested run never came to it"}
		got = &record{status: &v1alpha1.ExecutionStatus{Outcome: v1alpha1.Outcome{State: state}}}
	}
	status := got.status
	if expected.Phase != "" {
		c.comparePhase(path, status.State, expected.Phase)
	}
	if expected.Reason != "" && expected.Reason != status.Reason {
		c.addf("the reason of %s is %q, and not %q", path, status.Reason, expected.Reason)
	}
	if attempts := got.countAttempts(); expected.Attempts != nil && *expected.Attempts != attempts {
		c.addf("the number of attempts of %s is %d, and not %d", path, attempts, *expected.Attempts)
	}
	c.compareOutputs(path, status.Outputs, expected.Outputs)
	for _, fieldPath := range slices.Sorted(maps.Keys(expected.Rendered)) {
		value, err := got.renderField(fieldPath)
		want, _ := expr.FromValue(expected.Rendered[fieldPath]) // It was read as JSON.
		if err != nil {
			c.addf("%s of %s has no value: %v", fieldPath, path, err)
		} else if !haveSameText(value, want) {
			c.addf("%s of %s is %s, and not %s", fieldPath, path, describe(value), describe(want))
		}
	}
}

func (r *record) countAttempts() int32 {
	if r.launch == nil {
		return 0
	}
	return r.launch.History.Attempt
}

func (c *comparison) comparePhase(subject string, got v1alpha1.State, expected v1alpha1.Phase) {
	switch {
	case got.Phase == expected:
	case got.Message == "":
		c.addf("%s is %s, and not %s", subject, got.Phase, expected)
	default:
		c.addf("%s is %s, and not %s: %s", subject, got.Phase, expected, got.Message)
	}
}

func (c *comparison) compareOutputs(subject string, got, expected v1alpha1.Values) {
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		stored, found := got[name]
		if !found {
			c.addf("%s has no output %s", subject, name)
			continue
		}
		value, err := expr.FromValue(stored)
		if err == nil {
			value, err = expr.Vars{}.WithStore(c.store).Load(value)
		}
		want, _ := expr.FromValue(expected[name]) // It was read as JSON.
		if err != nil {
			c.addf("the output %s of %s cannot be read: %v", name, subject, err)
		} else if value.Equal(want) != types.True {
			c.addf("the output %s of %s is %s, and not %s", name, subject, describe(value), describe(want))
		}
	}
}

// haveSameText compares values as a field of text would get them, so that 3 and "3" are the same.
func haveSameText(a, b ref.Val) bool {
	textOfA, errA := expr.ToText(a)
	textOfB, errB := expr.ToText(b)
	return errA == nil && errB == nil && textOfA == textOfB
}

func describe(value ref.Val) string {
	encoded, err := expr.ToJSON(value)
	if err != nil {
		return expr.Describe(value)
	}
	return names.TruncateMiddle(string(encoded.Raw), maxShownValue)
}
