//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Under the installation's memory limits", Serial, func() {
	BeforeEach(func() {
		containerIDs := func() string {
			return SystemKubectl(
				"get", "pods", "--output", "jsonpath={.items[*].status.containerStatuses[*].containerID}",
			)
		}
		before := strings.Fields(containerIDs())
		DeferCleanup(func() {
			Expect(before).To(ContainElements(strings.Fields(containerIDs())), "a program has crashed")
		})
	})
	stages := func(count int, fields string) string {
		var list strings.Builder
		for i := range count {
			fmt.Fprintf(&list, "{name: s%d, %s},", i, fields)
		}
		return "stages: [" + list.String() + "]"
	}

	It("workflows that exceed each limit at the same time fail with messages that name the limit", func() {
		startWitness()
		kubectl("exec", "witness", "--", "truncate", "-s", "65M", "/site/large")
		Expect(ns.TryApply(api.KindWorkflow, "long", stages(2001, "sleep: 0s"))).
			To(MatchError(ContainSubstring("at most 2000")))
		deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
		Expect(ns.TryApply(
			api.KindWorkflow, "deep",
			`{params: [{name: p, type: array, default: `+deep+`}], `+stages(1, "sleep: 0s")+`}`,
		)).
			To(MatchError(ContainSubstring("100 levels")))

		const printingStage = `{name: a, container: {image: $IMAGE, script: %q}, outputs: [{name: v, type: %s, stdout: true}]}`
		dense := fmt.Sprintf(printingStage, `echo "[$(yes '{"a":1},' | head -n 2000000 | tr -d '\n')0]"`, "array")
		runs := map[Run]string{}
		cases := []struct{ workflow, limit string }{
			{`stages: [{name: a, forEach: "range(1000000 + size(run.name))", sleep: 0s}]`, "1,000,000"},
			{
				`stages: [{name: a, matrix: {x: "range(size(run.name) * 1000)", z: "range(1000)"}, sleep: 0s}]`,
				"1,000,000",
			},
			{`stages: [` + dense + `, {name: b, forEach: stages.a.outputs.v, sleep: 0s}]`, "1,000,000"},
			{
				`stages: [` + fmt.Sprintf(printingStage, `head -c 200000000 /dev/zero | tr "\0" x`, "string") + `]`,
				"16 MiB",
			},
			{`stages: [` + fmt.Sprintf(printingStage, "echo '"+deep+"'", "array") + `]`, "100 levels"},
			{`stages: [{name: a, http: {url: "http://witness/large"}}]`, "64 MiB"},
			{
				`{templates: [{name: t, stages: [{name: a, when: run.name != '', uses: {template: t}}]}], stages: [{name: a, uses: {template: t}}]}`,
				"100",
			},
		}
		for _, tc := range cases {
			runs[ns.Start(tc.workflow)] = tc.limit
		}
		for run, limit := range runs {
			Expect(run.WaitForEnd()).To(And(
				HaveField("Phase", BeElementOf(api.PhaseFailed, api.PhaseError)),
				HaveField("Message", ContainSubstring(limit)),
			))
		}
	})

	It("a run with more costly expressions than there are workers does not stall other runs", func() {
		costly := ns.Start(
			"{failFast: false, " + stages(20, `sleep: "${{ size(range(1000000).map(i, {run.name: [i]})) }}s"`) + "}",
		)
		Eventually(ns.Stages).Should(HaveLen(20))

		Expect(ns.Start(`stages: [{name: a, sleep: 0s}, {name: b, needs: [a], sleep: 0s}]`).WaitForEnd()).
			To(HaveSucceeded())
		Expect(ns.Stages()).To(ContainElement(HaveField("Status.Phase", BeEmpty())))
		Expect(costly.WaitForEnd().Message).To(ContainSubstring("do this work in a stage"))
	})
})
