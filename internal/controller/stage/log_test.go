package stage

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
)

// recordedLog keeps the lines about the run "ci", each as its text followed by a few of its keys.
type recordedLog struct {
	mutex sync.Mutex
	lines []string
}

func (l *recordedLog) newLogger(t *testing.T, verbosity int) logr.Logger {
	return funcr.NewJSON(func(encoded string) {
		var entry map[string]any
		if err := json.Unmarshal([]byte(encoded), &entry); err != nil {
			t.Errorf("decoding the line %s: %v", encoded, err)
		}
		line := fmt.Sprint(entry["msg"])
		// The number of status writes is not part of the story.
		if entry["run"] != "ci" || strings.HasPrefix(line, "Wrote ") {
			return
		}
		for _, key := range []string{"stage", "item", "attempt", "phase"} {
			if value, found := entry[key]; found {
				line += fmt.Sprintf(" %s=%v", key, value)
			}
		}
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.lines = append(l.lines, line)
	}, funcr.Options{Verbosity: verbosity})
}

const workflowWithRetry = `
stages:
  - {name: build, retry: {limit: 1}, ` + container + `}
  - {name: deploy, needs: [build], when: "false", ` + container + `}`

func failOnceAndSucceed(f *fixture) {
	f.endPods(3)
	f.wait(time.Minute)
	f.endPods(0)
}

// The fixture reconciles every object many times, so this also shows that each change is logged only once.
func TestTheLogTellsTheStoryOfARunWithARetry(t *testing.T) {
	var recorded recordedLog
	f := newFixture(t, workflowWithRetry, recorded.newLogger(t, 2))
	failOnceAndSucceed(f)
	f.Expect(recorded.lines).To(Equal([]string{
		"Froze the run's definitions",
		"Run admitted and started",
		"Stage is ready, created its Stage stage=build",
		"Attempt launched stage=build attempt=1",
		"Attempt ended stage=build attempt=1 phase=Failed",
		"Retry planned stage=build attempt=2",
		"Run is waiting",
		"Attempt launched stage=build attempt=2",
		"Attempt ended stage=build attempt=2 phase=Succeeded",
		"Stage finished stage=build phase=Succeeded",
		"Run recorded the end of a stage stage=build phase=Succeeded",
		"Stage will not run stage=deploy phase=Skipped",
		"Run finished phase=Succeeded",
	}))
}

func TestTheLogNamesTheItemsOfALoop(t *testing.T) {
	var recorded recordedLog
	workflow := "stages: [{name: a, forEach: 'range(2)', " + container + "}]"
	f := newFixture(t, workflow, recorded.newLogger(t, 2))
	f.endPods(0)
	f.Expect(recorded.lines).To(ContainElements(
		"Loop began stage=a",
		"Attempt launched stage=a item=1 attempt=1",
		"Item finished stage=a item=1 phase=Succeeded",
	))
}

func TestNothingIsLoggedBelowVerbosityTwo(t *testing.T) {
	var recorded recordedLog
	f := newFixture(t, workflowWithRetry, recorded.newLogger(t, 1))
	failOnceAndSucceed(f)
	f.Expect(recorded.lines).To(BeEmpty())
}
