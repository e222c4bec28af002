//go:build chaos

package chaos

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the workflows, and the order of the faults")
	faultCount = flag.Int("faults", 1000, "the number of faults to inject")
	printLogs  = flag.Bool("logs", false, "print the logs of the managers and the gateway")
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	os.Exit(m.Run())
}

func TestThePromisesHold(t *testing.T) {
	h := newHarness(t, harnessOptions{seed: *seed})
	injected := h.injectFaults(t.Context(), allFaults, *faultCount)
	for _, violation := range h.finishAndCheck(t.Context()) {
		t.Error(violation)
	}
	for _, f := range allFaults {
		t.Logf("%4d  %s", injected[f.name], f.name)
	}
	mustSucceed, starts := 0, 0
	for _, run := range h.runs {
		if !run.mayFail {
			mustSucceed++
		}
	}
	for _, e := range h.effectLog.read(NewWithT(t)) {
		if e.event == eventStart {
			starts++
		}
	}
	t.Logf("seed %d: %d faults and %d runs, of which %d had to succeed; %d processes and calls",
		*seed, *faultCount, len(h.runs), mustSucceed, starts)
}

// This test breaks Windlass on purpose, to prove that the harness can detect a real bug.
func TestTheCheckerFindsViolationsIfPodsHaveNoFinalizer(t *testing.T) {
	h := newHarness(t, harnessOptions{seed: *seed, stripPodFinalizers: true})
	faults := []fault{{"pods end and go between leaders", 1, (*harness).deletePodsBetweenLeaders}}
	// It is likely but not certain that a pod succeeds while there is no leader, so repeat the fault until one has.
	for range 20 {
		h.injectFaults(t.Context(), faults, 1)
		soFar := &checker{runs: h.runs, effects: h.effectLog.read(NewWithT(t))}
		soFar.checkAttempts()
		if soFar.violations != nil {
			break
		}
	}
	NewWithT(t).Expect(h.finishAndCheck(t.Context())).To(
		ContainElement(Or(ContainSubstring("a success was lost"), ContainSubstring("started twice"))))
}

func TestTheCheckerFindsViolationsInTheEffectLog(t *testing.T) {
	// Each key is a log whose lines are EVENT STAGE ATTEMPT. Each value is the violation to expect, if any.
	for lines, want := range map[string]string{
		"in a 1, out a 1, in b 1, out b 1":         "",
		"in a 1, in a 1":                           "started twice",
		"in a 1, out a 1, in a 2":                  "a success was lost",
		"in a 1, in a 2, out a 1":                  "had been given up on",
		"in a 1, in b 1, out a 1, out b 1":         "the limit of 1 on db was passed",
		"in a 1, in b 1, out b 1, in a 2, out a 2": "", // the first attempt of a was killed
	} {
		run := &trackedRun{runPlan: &runPlan{limits: map[string][]limit{"r/": {{"db", 1}}}}}
		c := &checker{runs: map[string]*trackedRun{"r": run}}
		for line := range strings.SplitSeq(lines, ", ") {
			words := strings.Fields(line)
			e := effect{event: words[0], key: "r/" + words[1], attempt: int(words[2][0] - '0'), result: "token"}
			c.effects = append(c.effects, e)
		}
		c.checkAttempts()
		c.checkLimits()
		found := slices.ContainsFunc(c.violations, func(got string) bool { return strings.Contains(got, want) })
		if found != (want != "") {
			t.Errorf("%s: got %q, want %q", lines, c.violations, want)
		}
	}
}

func TestTheCheckerFindsMissingAndLeakedHistory(t *testing.T) {
	succeeded := v1alpha1.WorkflowRunStatus{State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}}
	failed := v1alpha1.WorkflowRunStatus{State: v1alpha1.State{Phase: v1alpha1.PhaseFailed}}
	complete := historyRecords{"uid": {status: succeeded, logLines: sets.New("attempt 1 of r/a")}}
	for _, test := range []struct {
		records          historyRecords
		namespaceDeleted bool
		want             string
	}{
		{records: complete},
		{namespaceDeleted: true},
		{want: "has no record"},
		{records: historyRecords{"uid": {status: failed}}, want: "but it ended as"},
		{records: historyRecords{"uid": {status: succeeded}}, want: "the log of attempt 1 of r/a was lost"},
		{records: complete, namespaceDeleted: true, want: "can be read in the next namespace"},
	} {
		run := &trackedRun{
			runPlan:          &runPlan{name: "r"},
			uid:              "uid",
			started:          true,
			status:           succeeded,
			namespaceDeleted: test.namespaceDeleted,
		}
		c := &checker{
			runs:    map[string]*trackedRun{"r": run},
			effects: []effect{{event: eventEnd, key: "r/a", attempt: 1, result: "token"}},
		}
		c.checkHistory(test.records)
		if test.want == "" {
			NewWithT(t).Expect(c.violations).To(BeEmpty())
		} else {
			NewWithT(t).Expect(c.violations).To(ContainElement(ContainSubstring(test.want)))
		}
	}
}
