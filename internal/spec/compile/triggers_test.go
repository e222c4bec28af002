package compile

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestTriggers(t *testing.T) {
	const workflow = `
params:
  - {name: count, type: integer, default: 1}
  - {name: size, default: s, enum: [s, m]}
  - {name: region, valueFrom: {configMapKeyRef: {name: c, key: k}}}
stages: [{name: a, BOX}]
triggers: [{%s}]`
	for _, test := range []struct{ trigger, want string }{
		{`TICK`, ""},
		{`TICK}, {TICK`, "triggers[1].name: rename one"},
		{`name: Tick, cron: {schedules: ["@daily"]}`, "name: not a DNS label"},
		{`name: t`, "cron: say when it fires"},
		{`name: t, cron: {schedules: []}`, "cron.schedules: at least one"},
		{`name: t, cron: {schedules: ["@daily", "0 0 30 2 *"]}`, "schedules[1]: never fires"},
		{`name: t, cron: {schedules: ["@daily"], timeZone: Oslo}`, "timeZone: not a time zone"},
		{`name: t, cron: {schedules: ["@daily"], startingDeadline: 0s}`, "startingDeadline: 1s or more"},
		{`name: t, cron: {schedules: ["@daily"], startingDeadline: 1w}`, "startingDeadline: with a unit"},

		{`TICK, params: {count: "${{ run.scheduledAt.getHours() }}", size: "${{ 'm' }}"}`, ""},
		{`TICK, params: {count: "${{ true }}"}`, "params.count: the declared type is integer"},
		{`TICK, params: {count: "${{ params.size }}"}`, "params.count: unknown name"},
		{`TICK, params: {size: xl}`, "params.size: is not allowed"},
		{`TICK, params: {size: "${{ run.uid }}"}`, "params.size: run.uid is not known"},
		{`TICK, params: {cuont: 1}`, `params.cuont: did you mean "count"?`},
		{`TICK, when: params.count`, "when: not true or false"},
		{`TICK, when: "stages.a.phase == 'Failed'"`, "when: unknown name"},
		{`TICK, when: "params.region == 'eu'"`, "when: params.region is not known"},
		{`TICK, when: "params.region == 'eu'", params: {region: eu}`, ""},

		{`TICK, concurrency: Queu`, `concurrency: did you mean "Queue"?`},
		{`TICK, concurrencyKey: k`, "concurrencyKey: no effect"},
		{`TICK, concurrency: Queue, concurrencyKey: "${{ params.x }}"`, "concurrencyKey: unknown param"},
		{`TICK, history: {succeeded: 0, failed: -1}`, "history.failed: 0 or more"},
		{`TICK, run: {serviceAccountName: A_B}`, "serviceAccountName: cannot name an object"},
		{`TICK, run: {labels: {windlass.dev/run: x}}`, "labels[windlass.dev/run]: reserved"},
		{`TICK, run: {annotations: {windlass.dev/x: x}}`, "annotations[windlass.dev/x]: reserved"},
		{`TICK, run: {labels: {a b: x, c: d e}}`, "labels[a b]: not a valid key\nlabels[c]: cannot be a label's value"},
		{`TICK, run: {labels: {a: "${{ run.labels.b }}"}}`, "labels[a]: run.labels is not known"},
	} {
		trigger := strings.ReplaceAll(test.trigger, "TICK", `name: tick, cron: {schedules: ["@daily"]}`)
		text := fmt.Sprintf(workflow, trigger)
		_, errs := Workflow(Definitions{Workflow: decode[v1alpha1.WorkflowSpec](t, text)}, field.NewPath("spec"))
		expect(t, test.trigger, errs, test.want)
	}
}

func TestATriggerGivesTheRequiredParams(t *testing.T) {
	const text = `{params: [{name: day}], stages: [{name: a, BOX}], ` +
		`triggers: [{name: t, cron: {schedules: ["@daily"]}}]}`
	_, errs := Workflow(Definitions{Workflow: decode[v1alpha1.WorkflowSpec](t, text)}, field.NewPath("spec"))
	expect(t, text, errs, "triggers[0].params.day: has no default")
}

func TestAnInlineWorkflowHasNoTriggers(t *testing.T) {
	const text = `workflow: {stages: [{name: a, BOX}], triggers: [{name: t, cron: {schedules: ["@daily"]}}]}`
	run := decode[v1alpha1.WorkflowRunSpec](t, text)
	errs := NewCache().CheckRun(run, Definitions{Workflow: run.Workflow}, field.NewPath("spec"))
	expect(t, text, errs, "spec.workflow.triggers: put the triggers in a Workflow")
}

func TestWebhookTriggers(t *testing.T) {
	const workflow = `
params: [{name: count, type: integer, default: 1},
  {name: source, type: artifact, default: {http: {url: "https://example.com/a"}}}]
stages: [{name: a, BOX}]
triggers: [{name: t, %s}]`
	var many string
	for i := range maxWebhooks {
		many += fmt.Sprintf("}, {name: t%d, HOOK", i)
	}
	for _, test := range []struct{ trigger, want string }{
		{
			`HOOK, when: "event.headers['x-kind'] == 'a'", params: {count: "${{ event.body.n }}"}, ` +
				`run: {labels: {a: "${{ event.body.a }}"}}`,
			"",
		},
		{`HOOK, concurrency: Queue, concurrencyKey: "${{ event.body.ref }}"`, ""},

		{`HOOK` + many, "triggers[10].webhook: at most 10"},
		{`HOOK, cron: {schedules: ["@daily"]}`, "triggers[0]: only one of cron and webhook"},
		{`cron: {schedules: ["@daily"]}, when: event.body.ok`, "when: unknown name"},
		{
			`webhook: {secretKeyRef: {name: "", key: ""}}`,
			"secretKeyRef.name: name a Secret\nsecretKeyRef.key: name a key",
		},
		{`HOOK, when: event.bdy.ok`, `when: did you mean "body"?`},
		{`HOOK, when: event.headers.a`, "when: not true or false"},
		{`HOOK, params: {count: "${{ has(event.body.a) }}"}`, "params.count: the declared type is integer"},
		{`HOOK, concurrency: Queue, concurrencyKey: "${{ event.x }}"`, "concurrencyKey: unknown field"},

		{`HOOK, params: {source: {http: {url: "https://example.com/b"}}}`, ""},
		{`HOOK, params: {source: "${{ event.body.source }}"}`, "params.source: cannot come from the event"},
		{
			`HOOK, params: {source: {http: {url: "${{ run.annotations.url }}"}}}`,
			"params.source: cannot come from the event",
		},
	} {
		trigger := strings.ReplaceAll(test.trigger, "HOOK", `webhook: {secretKeyRef: {name: s, key: k}}`)
		text := fmt.Sprintf(workflow, trigger)
		_, errs := Workflow(Definitions{Workflow: decode[v1alpha1.WorkflowSpec](t, text)}, field.NewPath("spec"))
		expect(t, test.trigger, errs, test.want)
	}
}
