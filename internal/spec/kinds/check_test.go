package kinds_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/test/literal"
)

// TestEachKindChecksItsOwnBlock goes through the compiler, which is the only implementation of kind.Checker.
// A new kind can make the same test in its own folder, as docs/development/adding-a-workload.md shows.
func TestEachKindChecksItsOwnBlock(t *testing.T) {
	for stage, wantError := range map[string]string{
		`container: {name: other, image: i}`: "spec.container.name",
		`steps: []`:                          "give at least one step",
		`steps: [{name: a, image: i}, {name: a, image: i}]`:         "spec.steps[1].name: Duplicate",
		`http: {url: "http://h"}, outputs: [{name: o}]`:             "say what to take from the response",
		`plugin: {a: 1, b: 2}`:                                      "exactly one key",
		`plugin: {a: 1}, outputs: [{name: o, type: artifact}]`:      "a plugin gives only values",
		`delegate: {url: "http://h", config: "${{ nope }}"}`:        "spec.delegate.config",
		`resource: {action: get, manifest: "${{ 1 }}"}`:             "give an object, or its YAML text",
		`sleep: 1s, outputs: [{name: o}]`:                           "spec.outputs[0].value: Required",
		`fail: broken, outputs: [{name: o, value: 1}]`:              "a stage that fails has no outputs",
		`approval: {users: [""]}`:                                   "spec.approval.users[0]: Required",
		`approval: {}, retry: {limit: 1}`:                           "an approval is answered once",
		`approval: {}, outputs: [{name: o, path: /out}]`:            "only a container has files",
		`container: {image: i}, http: {url: "http://h"}, sleep: 1s`: "this has container and http and sleep",
	} {
		spec := literal.Decode[v1alpha1.StageSpec](t, "{"+stage+"}")
		errs := compile.CheckStage(spec, nil, field.NewPath("spec"))
		NewWithT(t).Expect(errs.ToAggregate()).To(MatchError(ContainSubstring(wantError)), stage)
	}
}
