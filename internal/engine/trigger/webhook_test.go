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
	w := newFixture(t, fields, "")
	w.Trigger.Cron, w.Trigger.Webhook = nil, &v1alpha1.Webhook{}
	w.reconcile()
	return w
}

func (w *fixture) receive(identity Identity, body string) (*v1alpha1.WorkflowRun, Response, error) {
	event, err := DeliveryRequest{Body: []byte(body)}.ParseEvent()
	if err != nil {
		w.t.Fatal(err)
	}
	return BuildRunForDelivery(w.Input, Delivery{Identity: identity, Event: event, Nonce: strconv.Itoa(len(w.Runs))})
}

func (w *fixture) deliver(identity Identity, body string) (Response, error) {
	run, answer, err := w.receive(identity, body)
	if run != nil {
		answer, err = AcceptDelivery(w.Input, identity, run)
		if answer.Outcome == Accepted {
			w.Runs = append(w.Runs, run)
		}
	}
	return answer, err
}

// push delivers an event for each key, and returns the outcomes.
func (w *fixture) push(keys ...string) (outcomes []Outcome) {
	for _, key := range keys {
		answer, err := w.deliver(Identity{}, fmt.Sprintf(`{"key": %q}`, key))
		if err != nil {
			w.t.Fatal(err)
		}
		outcomes = append(outcomes, answer.Outcome)
	}
	return outcomes
}

// drain returns the indexes of the runs that leave the queue. If lost is true, the new status is not stored.
func (w *fixture) drain(lost bool) (indexes []int) {
	decision := DecideQueue(w.Input)
	for _, start := range decision.Starts {
		for _, old := range start.Replaces {
			old.Spec.Cancel = v1alpha1.CancelStop
		}
		delete(start.Run.Annotations, v1alpha1.AnnotationQueued)
		decision.RecordReleased(start)
		indexes = append(indexes, slices.Index(w.Runs, start.Run))
	}
	if !lost {
		w.store(decision)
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
	g, w := NewWithT(t), newWebhookFixture(t, "")
	first, err := w.deliver(Identity{ID: "a", Body: "x"}, "")
	g.Expect(err).NotTo(HaveOccurred())
	w.reconcile()
	for _, again := range []Identity{{ID: "a", Body: "y"}, {ID: "b", Body: "x"}, {Body: "x"}, {ID: "a"}} {
		g.Expect(w.deliver(again, "")).To(And(HaveField("Outcome", Duplicate), HaveField("Run", first.Run)))
	}
	g.Expect(w.push("", "")).To(HaveEach(Accepted))
}

func TestTheOldestDeliveryIsForgotten(t *testing.T) {
	g, w := NewWithT(t), newWebhookFixture(t, "")
	w.Workflow.Spec.Triggers = slices.Repeat(w.Workflow.Spec.Triggers, 10)
	for i := range MaxRememberedDeliveries/10 + 1 {
		g.Expect(w.deliver(Identity{ID: strconv.Itoa(i)}, "")).To(HaveField("Outcome", Accepted))
		w.drain(false)
	}
	g.Expect(w.deliver(Identity{ID: "1"}, "")).To(HaveField("Outcome", Duplicate))
	g.Expect(w.deliver(Identity{ID: "0"}, "")).To(HaveField("Outcome", Accepted))
}

func TestForbidCountsOnlyAcceptedRunsWithTheKey(t *testing.T) {
	g, w := NewWithT(t), newWebhookFixture(t, byKey+"Forbid")
	stray, _, err := w.receive(Identity{}, `{"key": "a"}`)
	g.Expect(err).NotTo(HaveOccurred())
	w.Runs = append(w.Runs, stray)
	g.Expect(w.push("a", "a", "b")).To(HaveExactElements(Accepted, Forbidden, Accepted))
	g.Expect(UnacceptedRunExpiry(&w.Workflow.Status, stray)).To(BeTemporally(">", w.Now.Add(AcceptTimeout)))
	g.Expect(UnacceptedRunExpiry(&w.Workflow.Status, w.Runs[1])).To(BeZero())
	g.Expect(w.drain(false)).To(HaveExactElements(1, 2))
	g.Expect(UnacceptedRunExpiry(&w.Workflow.Status, w.Runs[1])).To(BeZero())
	w.end(v1alpha1.PhaseFailed, w.Runs[1])
	g.Expect(w.push("a", "b")).To(HaveExactElements(Accepted, Forbidden))
}

func TestAQueueKeepsItsOrder(t *testing.T) {
	g, w := NewWithT(t), newWebhookFixture(t, byKey+"Queue")
	w.push("a", "a", "b", "a", "a")
	g.Expect(w.drain(true)).To(HaveExactElements(0, 2))
	g.Expect(w.drain(false)).To(BeEmpty())
	g.Expect(w.status()).To(And(
		HaveField("Queue", HaveLen(3)),
		HaveField("Message", ContainSubstring("waits for run "+w.Runs[0].Name)),
	))

	w.end(v1alpha1.PhaseSucceeded, w.Runs[0])
	w.Runs[1].Spec.Cancel, w.Trigger.Suspend = v1alpha1.CancelStop, true
	g.Expect(w.push("c")).To(HaveExactElements(Suspended))
	g.Expect(w.drain(false)).To(BeEmpty())
	w.Trigger.Suspend = false
	g.Expect(w.drain(false)).To(HaveExactElements(3))
}

func TestAFullQueueRefuses(t *testing.T) {
	g, w := NewWithT(t), newWebhookFixture(t, "")
	w.push(make([]string, MaxPending)...)
	g.Expect(w.deliver(Identity{ID: "a"}, "")).Error().To(MatchError(ErrQueueFull))
	w.Runs = w.Runs[1:]
	g.Expect(w.drain(false)).To(HaveLen(MaxPending - 1))
	g.Expect(w.status().Queue).To(BeEmpty())
}

func TestReplaceStartsOnlyTheLatest(t *testing.T) {
	g, w := NewWithT(t), newWebhookFixture(t, byKey+"Replace")
	w.push("a", "b")
	w.drain(false)
	w.push("a", "a")
	g.Expect(w.drain(true)).To(HaveExactElements(3))
	g.Expect(w.drain(false)).To(BeEmpty())
	cancelled, spared := HaveField("Spec.Cancel", v1alpha1.CancelStop), HaveField("Spec.Cancel", BeEmpty())
	g.Expect(w.Runs).To(HaveExactElements(cancelled, spared, cancelled, spared))

	w.end(v1alpha1.PhaseCancelled, w.Runs[2])
	g.Expect(w.drain(false)).To(HaveExactElements(2))
	g.Expect(w.status().Queue).To(BeEmpty())
}
