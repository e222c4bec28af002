package trigger

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func newWebhookFixture(t *testing.T, fields string) *fixture {
	f := newFixture(t, fields, "")
	f.Trigger.Cron, f.Trigger.Webhook = nil, &v1alpha1.Webhook{}
	f.reconcile()
	return f
}

func (f *fixture) receive(identity Identity, body string) (*v1alpha1.WorkflowRun, Response, error) {
	event, err := DeliveryRequest{Body: []byte(body)}.ParseEvent()
	if err != nil {
		f.t.Fatal(err)
	}
	return BuildRunForDelivery(f.Input, Delivery{Identity: identity, Event: event, Nonce: strconv.Itoa(len(f.Runs))})
}

func (f *fixture) deliver(identity Identity, body string) (Response, error) {
	run, answer, err := f.receive(identity, body)
	if run != nil {
		answer, err = AcceptDelivery(f.Input, identity, run)
		if answer.Outcome == Accepted {
			f.Runs = append(f.Runs, run)
		}
	}
	return answer, err
}

// push delivers an event for each key, and returns the outcomes.
func (f *fixture) push(keys ...string) (outcomes []Outcome) {
	for _, key := range keys {
		answer, err := f.deliver(Identity{}, fmt.Sprintf(`{"key": %q}`, key))
		if err != nil {
			f.t.Fatal(err)
		}
		outcomes = append(outcomes, answer.Outcome)
	}
	return outcomes
}

// drain returns the indexes of the runs that leave the queue. If lost is true, the new status is not stored.
func (f *fixture) drain(lost bool) (indexes []int) {
	decision := DecideQueue(f.Input)
	for _, start := range decision.Starts {
		for _, old := range start.Replaces {
			old.Spec.Cancel = v1alpha1.CancelStop
		}
		delete(start.Run.Annotations, v1alpha1.AnnotationQueued)
		decision.RecordReleased(start)
		indexes = append(indexes, slices.Index(f.Runs, start.Run))
	}
	if !lost {
		f.store(decision)
	}
	return indexes
}

const byKey = `concurrencyKey: "${{ event.body.key }}", concurrency: `

func TestTheOutcomeOfAnEvent(t *testing.T) {
	const fields = `params: {minute: "${{ event.body.n }}", text: "${{ event.body.text }}"},
    run: {labels: {a: "${{ event.body.label }}"}},
    when: "event.body.kind == 'push' && params.minute != 7"`
	for _, test := range []struct{ body, want string }{
		{
			`{"kind": "push", "n": 9007199254740993, "text": "${{ run.name }}", "label": "a"}`,
			`9007199254740993 "${{ run.name }}"`,
		},
		{`{"kind": "push", "n": "3", "text": "", "label": "a"}`, `3 ""`},
		{`{"kind": "push", "n": 7}`, "Skipped"},
		{`{"kind": "star"}`, "Skipped"},
		{`{"zen": "z", "hook_id": 1}`, "Skipped"},
		{`{"kind": "push", "text": "", "label": "a"}`, "params.minute: "},
		{`{"kind": "push", "n": [], "text": "", "label": "a"}`, "params.minute: must be an integer"},
		{`{"kind": "push", "n": 1, "text": "", "label": "a b"}`, "run.labels"},
	} {
		run, answer, err := newWebhookFixture(t, fields).receive(Identity{}, test.body)
		got := fmt.Sprint(answer.Outcome, err)
		if run != nil {
			got = fmt.Sprintf("%s %s", run.Spec.Params["minute"].Raw, run.Spec.Params["text"].Raw)
		}
		NewWithT(t).Expect(got).To(ContainSubstring(test.want), test.body)
	}
}

func TestADeliveryIsRememberedByItsIDAndItsSignedBody(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, "")
	first, err := f.deliver(Identity{ID: "a", Body: "x"}, "")
	g.Expect(err).NotTo(HaveOccurred())
	f.reconcile()
	for _, again := range []Identity{{ID: "a", Body: "y"}, {ID: "b", Body: "x"}, {Body: "x"}, {ID: "a"}} {
		g.Expect(f.deliver(again, "")).To(And(HaveField("Outcome", Duplicate), HaveField("Run", first.Run)))
	}
	g.Expect(f.push("", "")).To(HaveEach(Accepted))
}

func TestTheOldestDeliveryIsForgotten(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, "")
	f.Workflow.Spec.Triggers = slices.Repeat(f.Workflow.Spec.Triggers, 10)
	for i := range MaxRememberedDeliveries/10 + 1 {
		g.Expect(f.deliver(Identity{ID: strconv.Itoa(i)}, "")).To(HaveField("Outcome", Accepted))
		f.drain(false)
	}
	g.Expect(f.deliver(Identity{ID: "1"}, "")).To(HaveField("Outcome", Duplicate))
	g.Expect(f.deliver(Identity{ID: "0"}, "")).To(HaveField("Outcome", Accepted))
}

func TestForbidCountsOnlyAcceptedRunsWithTheKey(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, byKey+"Forbid")
	stray, _, err := f.receive(Identity{}, `{"key": "a"}`)
	g.Expect(err).NotTo(HaveOccurred())
	f.Runs = append(f.Runs, stray)
	g.Expect(f.push("a", "a", "b")).To(HaveExactElements(Accepted, Forbidden, Accepted))
	g.Expect(UnacceptedRunExpiry(&f.Workflow.Status, stray)).To(BeTemporally(">", f.Now.Add(AcceptTimeout)))
	g.Expect(UnacceptedRunExpiry(&f.Workflow.Status, f.Runs[1])).To(BeZero())
	g.Expect(f.drain(false)).To(HaveExactElements(1, 2))
	g.Expect(UnacceptedRunExpiry(&f.Workflow.Status, f.Runs[1])).To(BeZero())
	f.end(v1alpha1.PhaseFailed, f.Runs[1])
	g.Expect(f.push("a", "b")).To(HaveExactElements(Accepted, Forbidden))
}

func TestAQueueKeepsItsOrder(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, byKey+"Queue")
	f.push("a", "a", "b", "a", "a")
	g.Expect(f.drain(true)).To(HaveExactElements(0, 2))
	g.Expect(f.drain(false)).To(BeEmpty())
	g.Expect(f.status()).To(And(
		HaveField("Queue", HaveLen(3)),
		HaveField("Message", ContainSubstring("waits for run "+f.Runs[0].Name)),
	))

	f.end(v1alpha1.PhaseSucceeded, f.Runs[0])
	f.Runs[1].Spec.Cancel, f.Trigger.Suspend = v1alpha1.CancelStop, true
	g.Expect(f.push("c")).To(HaveExactElements(Suspended))
	g.Expect(f.drain(false)).To(BeEmpty())
	f.Trigger.Suspend = false
	g.Expect(f.drain(false)).To(HaveExactElements(3))
}

func TestAFullQueueRefuses(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, "")
	f.push(make([]string, MaxPending)...)
	g.Expect(f.deliver(Identity{ID: "a"}, "")).Error().To(MatchError(ErrQueueFull))
	f.Runs = f.Runs[1:]
	g.Expect(f.drain(false)).To(HaveLen(MaxPending - 1))
	g.Expect(f.status().Queue).To(BeEmpty())
}

func TestReplaceStartsOnlyTheLatest(t *testing.T) {
	g, f := NewWithT(t), newWebhookFixture(t, byKey+"Replace")
	f.push("a", "b")
	f.drain(false)
	f.push("a", "a")
	g.Expect(f.drain(true)).To(HaveExactElements(3))
	g.Expect(f.drain(false)).To(BeEmpty())
	cancelled, spared := HaveField("Spec.Cancel", v1alpha1.CancelStop), HaveField("Spec.Cancel", BeEmpty())
	g.Expect(f.Runs).To(HaveExactElements(cancelled, spared, cancelled, spared))

	f.end(v1alpha1.PhaseCancelled, f.Runs[2])
	g.Expect(f.drain(false)).To(HaveExactElements(2))
	g.Expect(f.status().Queue).To(BeEmpty())
}
