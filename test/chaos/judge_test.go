//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
)

// run is a plan that has been submitted, with what has been done to it and what came of it.
type run struct {
	*plan
	// lostPod excuses an attempt after a success: a pod was deleted before its end had been reported.
	// lostAgent excuses a GET that is sent again, and a POST without an output.
	// cut excuses any outcome but none: a part of the run was deleted. gone excuses that too.
	lostPod, lostAgent, cut, gone bool
	status                        v1alpha1.WorkflowRunStatus

	// uid is the one that the run was first created with. started is true once it has been seen to start.
	uid     types.UID
	started bool
	// restored is true once the run has been made again from a backup. status is then the new object's, and
	// beforeRestore the first one's, if that had been seen to end.
	restored      bool
	beforeRestore *v1alpha1.WorkflowRunStatus
	// lostNamespace is true once the run's namespace has been deleted. somePod names a pod that had ended by then.
	lostNamespace bool
	somePod       string
	// deletedPods names the attempts whose pods a fault has deleted, which may take their logs along.
	deletedPods sets.Set[string]
}

// judge holds the record against the promises.
type judge struct {
	runs       map[string]*run
	record     []entry
	violations []string
}

func (j *judge) objects(format string, values ...any) {
	j.violations = append(j.violations, fmt.Sprintf(format, values...))
}

func (j *judge) runOf(key string) *run {
	name, _, _ := strings.Cut(key, "/")
	return j.runs[name]
}

func attemptOf(e entry) string { return fmt.Sprintf("attempt %d of %s", e.attempt, e.key) }

func (j *judge) checkAttempts() {
	started, succeeded := sets.New[string](), map[string]int{}
	for _, e := range j.record {
		r := j.runOf(e.key)
		switch {
		case e.succeeded():
			if succeeded[e.key] = e.attempt; started.Has(attemptOf(entry{key: e.key, attempt: e.attempt + 1})) && !r.lostPod && !r.cut {
				j.objects("a success was lost: %s had been given up on", attemptOf(e))
			}
		case e.event != "in":
		case started.Has(attemptOf(e)) && (!strings.HasSuffix(e.key, "/GET") || !r.lostAgent):
			j.objects("%s started twice", attemptOf(e))
		case succeeded[e.key] > 0 && succeeded[e.key] < e.attempt && !r.lostPod && !r.cut:
			j.objects("a success was lost: %s started after one", attemptOf(e))
		}
		started.Insert(attemptOf(e))
	}
}

// checkLimits counts a process from its first line to its last. One that was killed has only the first.
func (j *judge) checkLimits() {
	left := sets.New[string]()
	for _, e := range j.record {
		if e.event == "out" {
			left.Insert(attemptOf(e))
		}
	}
	inside := map[limit]sets.Set[string]{}
	for _, e := range j.record {
		for prefix, limits := range j.runOf(e.key).limits {
			for _, l := range limits {
				if !strings.HasPrefix(e.key, prefix) {
					continue
				}
				if inside[l] = inside[l].Union(sets.New(attemptOf(e))); inside[l].Len() > l.most {
					j.objects("the limit of %d on %s was passed: %s", l.most, l.name, sets.List(inside[l]))
				}
				if e.event == "out" || !left.Has(attemptOf(e)) {
					inside[l].Delete(attemptOf(e))
				}
			}
		}
	}
}

func (j *judge) checkOutcomes() {
	tokens := map[string][]string{}
	for _, e := range j.record {
		if e.succeeded() {
			tokens[e.key] = append(tokens[e.key], e.result)
		}
	}
	unfinished := sets.New[string]()
	for _, e := range j.record {
		if !e.isCall() && tokens[e.key] == nil && j.runOf(e.key).status.Phase == v1alpha1.PhaseSucceeded {
			unfinished.Insert(e.key)
		}
	}
	for key := range unfinished {
		j.objects("%s never finished its work, but its run has succeeded", key)
	}
	for _, r := range j.runs {
		switch phase := r.status.Phase; {
		case r.gone:
		case !phase.Ended():
			j.objects("run %s has not ended: %v", r.name, r.status.State)
		case phase == v1alpha1.PhaseSucceeded:
			j.checkOutputs(r, tokens)
		case !r.cut:
			j.objects("run %s has not succeeded: %v", r.name, r.status.State)
		}
	}
}

func (j *judge) checkOutputs(r *run, tokens map[string][]string) {
	for name, keys := range r.outputs {
		var got []string // a null is ""
		if err := json.Unmarshal(r.status.Outputs[name].Raw, &got); err != nil || len(got) != len(keys) {
			j.objects("output %s of run %s was lost: it is %q", name, r.name, r.status.Outputs[name].Raw)
			continue
		}
		for i, key := range keys {
			unknown := got[i] == "" && (r.cut || r.lostAgent && strings.HasSuffix(key, "/POST"))
			if !unknown && !slices.Contains(tokens[key], got[i]) {
				j.objects("the output of %s was lost: the run has %q, and the record %q", key, got[i], tokens[key])
			}
		}
	}
}
