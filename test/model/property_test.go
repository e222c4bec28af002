// Package model checks the run and Stage controllers against a sequential model of a workflow. It
// plays the API server, the cache, the node, the clock and the user around them.
//
// To search further: go test ./test/model -rapid.checks=5000 -rapid.seed=0
package model

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
	debug.SetGCPercent(800) // the heap is small, and nearly all of it is garbage
	log.SetLogger(logr.Discard())
}

func TestRunsFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := scenarios.Draw(t, "scenario")
		var w *world
		rapid.SyncTest(t, func(*rapid.T) { w = play(s) })
		if w.problem != "" {
			t.Log(strings.Join(w.log, "\n"))
			t.Fatal(w.problem)
		}
	})
}

// GoString is how rapid shows the scenario that failed.
func (s scenario) GoString() string {
	var text strings.Builder
	for _, run := range s.runs {
		spec, _ := yaml.Marshal(run.manifest().Spec) // the server has encoded it
		fmt.Fprintf(&text, "\n# %s, rounds %+v\n%s", run.name, run.rounds, spec)
	}
	return text.String()
}
