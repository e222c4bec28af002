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
	// The seed is fixed, so that CI is repeatable. The command line can override it.
	_ = flag.Set("rapid.seed", "1")
	// The heap is small and nearly all of it is garbage, so collecting less often saves time.
	debug.SetGCPercent(800)
	log.SetLogger(logr.Discard())
}

func TestRunsFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn := scenarios.Draw(t, "scenario")
		var sim *simulation
		rapid.SyncTest(t, func(*rapid.T) { sim = simulate(drawn) })
		if sim.failure != "" {
			t.Log(strings.Join(sim.log, "\n"))
			t.Fatal(sim.failure)
		}
	})
}

// GoString prints each run's plan and manifest. rapid calls it to show the scenario that failed.
func (s scenario) GoString() string {
	var text strings.Builder
	for _, run := range s.runs {
		spec, _ := yaml.Marshal(run.manifest().Spec) // the simulated API server has encoded the same value
		fmt.Fprintf(&text, "\n# %s, rounds %+v\n%s", run.name, run.rounds, spec)
	}
	return text.String()
}
