//go:build chaos

// Package chaos runs mixed workflows against a real API server while all that can fail does, and holds
// a record of their side effects against what Windlass promises.
package chaos

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
)

var (
	seed  = flag.Uint64("seed", 1, "decides the workflows, and the order of the faults")
	count = flag.Int("faults", 1000, "the number of faults to inject")
	logs  = flag.Bool("logs", false, "print the logs of the managers and the gateway")
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	os.Exit(m.Run())
}

func TestThePromisesHold(t *testing.T) {
	w := newWorld(t, *seed, false)
	injected := w.storm(t.Context(), faults, *count)
	for _, violation := range w.verdict(t.Context()) {
		t.Error(violation)
	}
	for _, f := range faults {
		t.Logf("%4d  %s", injected[f.name], f.name)
	}
	whole, starts := 0, 0
	for r := range maps.Values(w.runs) {
		if !r.cut {
			whole++
		}
	}
	for _, e := range w.witness.entries(NewWithT(t)) {
		if e.event == "in" {
			starts++
		}
	}
	t.Logf("seed %d: %d faults and %d runs, of which %d had to succeed; %d processes and calls", *seed, *count, len(w.runs), whole, starts)
}

func TestTheJudgeObjectsIfPodsHaveNoFinalizer(t *testing.T) {
	w := newWorld(t, *seed, true)
	// It is likely but not certain that a pod succeeds between two leaders, so the faults go on until one has.
	for range 20 {
		w.storm(t.Context(), []fault{{"pods end and go between leaders", 1, (*world).deletePodsBetweenLeaders}}, 1)
		soFar := &judge{runs: w.runs, record: w.witness.entries(NewWithT(t))}
		if soFar.checkAttempts(); soFar.violations != nil {
			break
		}
	}
	NewWithT(t).Expect(w.verdict(t.Context())).To(ContainElement(Or(ContainSubstring("a success was lost"), ContainSubstring("started twice"))))
}

func TestTheJudgeObjectsToEachKindOfRecord(t *testing.T) {
	for record, want := range map[string]string{
		"in a 1, out a 1, in b 1, out b 1":         "",
		"in a 1, in a 1":                           "started twice",
		"in a 1, out a 1, in a 2":                  "a success was lost",
		"in a 1, in a 2, out a 1":                  "had been given up on",
		"in a 1, in b 1, out a 1, out b 1":         "the limit of 1 on db was passed",
		"in a 1, in b 1, out b 1, in a 2, out a 2": "", // the first was killed
	} {
		j := &judge{runs: map[string]*run{"r": {plan: &plan{limits: map[string][]limit{"r/": {{"db", 1}}}}}}}
		for line := range strings.SplitSeq(record, ", ") {
			words := strings.Fields(line)
			j.record = append(j.record, entry{event: words[0], key: "r/" + words[1], attempt: int(words[2][0] - '0'), result: "token"})
		}
		j.checkAttempts()
		j.checkLimits()
		if found := slices.ContainsFunc(j.violations, func(got string) bool { return strings.Contains(got, want) }); found != (want != "") {
			t.Errorf("%s: got %q, want %q", record, j.violations, want)
		}
	}
}

func TestTheJudgeObjectsToWhatHistoryLacksOrLeaks(t *testing.T) {
	succeeded := v1alpha1.WorkflowRunStatus{State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}}
	failed := v1alpha1.WorkflowRunStatus{State: v1alpha1.State{Phase: v1alpha1.PhaseFailed}}
	whole := map[types.UID]recorded{"uid": {status: succeeded, lines: sets.New("attempt 1 of r/a")}}
	for _, test := range []struct {
		found         map[types.UID]recorded
		lostNamespace bool
		want          string
	}{
		{found: whole},
		{lostNamespace: true},
		{want: "has no record"},
		{found: map[types.UID]recorded{"uid": {status: failed}}, want: "but it ended as"},
		{found: map[types.UID]recorded{"uid": {status: succeeded}}, want: "the log of attempt 1 of r/a was lost"},
		{found: whole, lostNamespace: true, want: "can be read in the next namespace"},
	} {
		r := &run{plan: &plan{name: "r"}, uid: "uid", started: true, status: succeeded, lostNamespace: test.lostNamespace}
		j := &judge{runs: map[string]*run{"r": r}, record: []entry{{event: "out", key: "r/a", attempt: 1, result: "token"}}}
		j.checkHistory(test.found)
		if test.want == "" {
			NewWithT(t).Expect(j.violations).To(BeEmpty())
		} else {
			NewWithT(t).Expect(j.violations).To(ContainElement(ContainSubstring(test.want)))
		}
	}
}
