package workflowtest

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/cli/manifest"
)

// load reads a workflow's spec and one case, both in YAML's flow style. BOX stands for a container.
func load(t testing.TB, spec, testCase string) (*Subject, *Suite) {
	t.Helper()
	g := NewWithT(t)
	text := "apiVersion: windlass.dev/v1alpha1\nkind: Workflow\nmetadata: {name: w}\nspec: {" + spec + "}"
	text = strings.ReplaceAll(text, "BOX", "container: {image: i, command: [c]}")
	objects, errs := manifest.Read([]string{"-"}, strings.NewReader(strings.ReplaceAll(text, "\t", " ")))
	g.Expect(errs).To(BeEmpty())
	subject, err := NewSubject(t.Context(), objects, "")
	g.Expect(err).NotTo(HaveOccurred())
	text = "cases: [{name: c, " + strings.ReplaceAll(testCase, "\t", " ") + "}]"
	cases, findings, err := manifest.ReadDocument[Suite]("cases.yaml", strings.NewReader(text))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(findings).To(BeEmpty())
	return subject, &cases.Content
}

func problemsOf(t testing.TB, spec, testCase string) []string {
	t.Helper()
	subject, suite := load(t, spec, testCase)
	NewWithT(t).Expect(subject.Check(suite)).To(BeEmpty())
	return subject.Run(&suite.Cases[0]).Problems
}

const nestedLoop = `templates: [{name: site, params: [{name: site}],
		stages: [{name: push, BOX, outputs: [{name: id, type: integer}]}, {name: check, needs: [push], BOX}],
		outputs: [{name: id, value: "${{ stages.push.outputs.id }}"}]}],
	stages: [{name: deploy, forEach: [a, b, c], uses: {template: site}, with: {site: "${{ item }}"}}],
	outputs: [{name: ids, value: "${{ stages.deploy.outputs.id }}", default: []}]`

func TestTheEngineDecides(t *testing.T) {
	for name, c := range map[string]struct{ spec, testCase string }{
		"a failure omits what needs it": {
			`stages: [{name: a, BOX}, {name: b, needs: [a], BOX}],
				finally: [{name: f, sleep: 1h, outputs: [{name: code, value: "${{ stages.a.exitCode }}"}]}]`,
			`stubs: {a: {fail: {exitCode: 3}}},
				expect: {phase: Failed, stages: {b: {phase: Omitted, attempts: 0}, f: {outputs: {code: 3}}}}`,
		},
		"an expression fails as it would in a pod or a request": {
			`stages: [{name: a, BOX, outputs: [{name: o}]}], finally: [
				{name: pod, container: {image: "${{ stages.a.outputs.o }}"}},
				{name: call, http: {url: "http://h", body: "${{ stages.a.outputs.o }}"}},
				{name: plugin, plugin: {p: "${{ stages.a.outputs.o }}"}},
				{name: delegate, delegate: {url: "http://h", config: "${{ stages.a.outputs.o }}"}}]`,
			`stubs: {a: {fail: {}}}, expect: {phase: Failed, stages: {
				pod: {phase: Error}, call: {phase: Error}, plugin: {phase: Error}, delegate: {phase: Error}}}`,
		},
		"every kind succeeds without a stub": {
			`stages: [{name: db, daemon: true, BOX},
				{name: steps, steps: [{name: s, image: i, script: s}], outputs: [{name: file, type: artifact}]},
				{name: read, BOX, inputs: [{name: f, value: "${{ stages.steps.outputs.file }}"}]},
				{name: call, http: {url: "http://${{ stages.db.ip }}"},
					outputs: [{name: id, value: "${{ response.json.id }}"}]},
				{name: plugin, plugin: {p: 1}}, {name: delegate, delegate: {url: "http://h"}},
				{name: object, resource: {action: create,
					manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}},
				{name: ask, approval: {}}],
			outputs: [{name: all, value: "${{ [stages.call.outputs.statusCode, stages.ask.completedBy] }}"}]`,
			`expect: {outputs: {all: [200, tester]},
				stages: {db: {phase: Succeeded}, call: {outputs: {id: stub}, rendered: {http.url: "http://192.0.2.1"}}}}`,
		},
		"retries and disruptions are counted apart": {
			`stages: [{name: a, retry: {limit: 1, disruptions: 3},
				container: {image: i, args: ["${{ attempt }}"]}}, {name: b, retry: {limit: 1}, BOX}]`,
			`stubs: {a: {fail: {phase: Error, attempts: 4}}, b: {fail: {}}}, expect: {phase: Failed,
				stages: {a: {phase: Succeeded, attempts: 5, rendered: {container.args.0: 5}}, b: {attempts: 2}}}`,
		},
		"a run's timeout stops a nested run, whose finally still runs": {
			`timeout: 1h, templates: [{name: t, stages: [{name: slow, BOX}], finally: [{name: tidy, BOX}]}],
				stages: [{name: nest, uses: {template: t}}]`,
			`stubs: {nest/slow: {duration: 2d}},
				expect: {phase: Failed, stages: {nest/slow: {phase: Cancelled}, nest/tidy: {phase: Succeeded}}}`,
		},
		"failFast and parallelism decide which items run": {
			`stages: [{name: each, forEach: range(5), parallelism: 2, failFast: true, BOX}]`,
			`stubs: {each#1: {duration: 1h}, each#2: {fail: {}}}, expect: {phase: Failed, stages: {
				each#0: {phase: Succeeded}, each#1: {phase: Cancelled}, each#2: {phase: Failed}, each#3: {phase: Omitted}}}`,
		},
		"a stub reads its item, and filtered items have no output": {
			`stages: [{name: each, forEach: range(4), when: "${{ item != 1 }}", maxFailures: 1, BOX,
				outputs: [{name: double, type: integer}]}]`,
			`stubs: {each: {outputs: {double: "${{ item * 2 }}"}}, each#2: {fail: {}}},
				expect: {stages: {each: {outputs: {double: [0, null, 6]}}}}`,
		},
		"the most specific stub applies": {
			nestedLoop,
			`stubs: {deploy/push: {outputs: {id: 1}}, deploy#1/push: {outputs: {id: 2}}, deploy#2: {outputs: {id: 3}}},
				expect: {outputs: {ids: [1, 2, 3]},
					stages: {deploy#1: {rendered: {with.site: b}}}}`,
		},
		"a large value passes between stages": {
			`stages: [{name: a, BOX, outputs: [{name: list, type: array}]}],
				outputs: [{name: count, value: "${{ size(stages.a.outputs.list) }}"}]`,
			`stubs: {a: {outputs: {list: "${{ range(50000) }}"}}}, expect: {outputs: {count: 50000}}`,
		},
		"the schedule's time and zone": {
			`stages: [{name: day, outputs: [{name: date, value: "${{ strftime(run.scheduledAt, '%F') }}"}]}]`,
			`scheduledAt: "2031-03-01T23:30:00Z", timeZone: Asia/Tokyo,
				expect: {stages: {day: {outputs: {date: "2031-03-02"}}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(problemsOf(t, c.spec, c.testCase)).To(BeEmpty()) })
	}
}

func TestEachUnmetExpectationIsReported(t *testing.T) {
	NewWithT(t).Expect(problemsOf(t, nestedLoop, `stubs: {deploy#0/check: {fail: {message: unhealthy}}},
		expect: {outputs: {missing: 1}, stages: {
			deploy#0/check: {phase: Succeeded, reason: TimedOut, attempts: 2},
			deploy#1: {outputs: {id: "0"}, rendered: {with.site: a, with.typo: a}},
			deploy#7: {phase: Succeeded}}}`)).To(HaveExactElements(
		HavePrefix("the run is Failed, and not Succeeded: stage deploy"),
		"the run has no output missing",
		"deploy#0/check is Failed, and not Succeeded: unhealthy",
		`the reason of deploy#0/check is "ExitCode", and not "TimedOut"`,
		"the number of attempts of deploy#0/check is 1, and not 2",
		`the output id of deploy#1 is 0, and not "0"`,
		`with.site of deploy#1 is "b", and not "a"`,
		HavePrefix("with.typo of deploy#1 has no value"),
		"deploy#7 does not exist: the items of deploy are numbered from 0, and there are 3",
	))
}

func TestACaseThatCannotBeRunFails(t *testing.T) {
	g := NewWithT(t)
	g.Expect(problemsOf(t, nestedLoop, `stubs: {deploy/push: {outputs: {id: many}}}, expect: {phase: Failed}`)).
		To(ConsistOf(HavePrefix("the stub deploy/push: outputs.id: ")))
	g.Expect(problemsOf(t, nestedLoop, `stubs: {deploy: {}, deploy#3: {fail: {}}, deploy/push: {fail: {}}}`)).
		To(ConsistOf(HavePrefix("the stub deploy#3 was not used"), HavePrefix("the stub deploy/push was not used")))
	g.Expect(problemsOf(t, `stages: [{name: a, forEach: range(1000000), BOX}]`, ``)).
		To(ConsistOf(errTooMuchWork.Error()))
	g.Expect(problemsOf(t, `stages: [{name: a, retry: {limit: 100000}, http: {url: "http://h"}}]`,
		`stubs: {a: {fail: {}}}`)).To(ConsistOf(errTooMuchWork.Error()))
}

func TestMistakesInACase(t *testing.T) {
	for testCase, want := range map[string]string{
		`stubs: {deplyo: {}}`:                          `stubs.deplyo: .*did you mean "deploy"`,
		`stubs: {deploy/push/x: {}}`:                   "push has no stages of its own",
		`stubs: {deploy/push#1: {}}`:                   "push is not a loop",
		`stubs: {deploy#a: {}}`:                        "named by its index",
		`stubs: {deploy/push: {outputs: {idd: 1}}}`:    `outputs.idd: .*did you mean "id"`,
		`stubs: {deploy: {duration: soon}}`:            "duration: .*not a length of time",
		`stubs: {deploy: {fail: {phase: Skipped}}}`:    "fail.phase: Unsupported",
		`stubs: {deploy: {completedBy: ann}}`:          "only an approval",
		`params: {unknown: 1}`:                         `cases\[0\].params.unknown`,
		`expect: {phase: Done}`:                        "expect.phase: Unsupported",
		`expect: {stages: {deploy/push: {phase: ""}}}`: "name one item",
	} {
		subject, suite := load(t, nestedLoop, testCase)
		NewWithT(t).Expect(subject.Check(suite).ToAggregate()).To(MatchError(MatchRegexp(want)), testCase)
	}
}

func BenchmarkCase(b *testing.B) {
	for _, items := range []int{10, 1000} {
		b.Run(fmt.Sprint(items, " nested runs"), func(b *testing.B) {
			spec := strings.Replace(nestedLoop, "[a, b, c]", fmt.Sprintf(`"range(%d)"`, items), 1)
			for b.Loop() {
				NewWithT(b).Expect(problemsOf(b, spec, ``)).To(BeEmpty())
			}
		})
	}
}
