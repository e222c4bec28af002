package trigger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// MaxRememberedDeliveries is how many deliveries a Workflow's status remembers. Its webhook triggers get equal shares.
const MaxRememberedDeliveries = 1000

// ErrQueueFull refuses a delivery until some of those before it have started.
var ErrQueueFull = fmt.Errorf("the trigger's queue is at its limit of %d runs: send the delivery again later", MaxPending)

// Delivery is an authentic request to a webhook trigger.
type Delivery struct {
	Identity
	Event *expr.Event
	// Nonce is random. It gives each request a run of its own, which no other request will accept or delete.
	Nonce string
}

// Outcome is what has become of a delivery.
type Outcome string

// Only an accepted delivery gets a run.
const (
	Accepted  Outcome = "Accepted"
	Duplicate Outcome = "Duplicate"
	Skipped   Outcome = "Skipped"
	Forbidden Outcome = "Forbidden"
	Suspended Outcome = "Suspended"
)

// Response is what the sender of a delivery is told.
type Response struct {
	Outcome Outcome `json:"outcome"`
	// Run is the delivery's, also if it was accepted earlier.
	Run     string `json:"run,omitempty"`
	Message string `json:"message"`
}

// BuildRunForDelivery returns the run that a delivery asks for, or else the answer. It needs no runs in its input,
// and the Workflow may be out of date. An error is a mistake in the trigger or in the event.
func BuildRunForDelivery(in Input, received Delivery) (*v1alpha1.WorkflowRun, Response, error) {
	if answer, found := in.recall(received.Identity); found {
		return nil, answer, nil
	}
	if IsPing(received.Event) {
		return nil, Response{Outcome: Skipped, Message: "a ping starts no run"}, nil
	}
	if in.Trigger.Suspend {
		return nil, Response{Outcome: Suspended, Message: "the trigger is suspended"}, nil
	}
	in.delivery = &received
	slot := in.Now.Truncate(time.Second)
	switch run, err := in.build(slot); {
	case run != nil:
		run.Annotations[v1alpha1.AnnotationQueued] = string(in.Workflow.UID)
		run.Annotations[v1alpha1.AnnotationDelivery] = received.ID + "," + received.Body
		run.Annotations[annotationDeliveredAt] = in.Now.UTC().Format(metav1.RFC3339Micro)
		return run, Response{}, nil
	case err == nil || in.unwanted(slot):
		return nil, Response{Outcome: Skipped, Message: "`when` is false"}, nil
	default:
		return nil, Response{}, errors.New(names.Truncate(err.Error(), names.MaxMessageBytes))
	}
}

// unwanted reports whether `when` is false on what can be computed. The kinds of event that it rules
// out seldom have the fields that the params read.
func (in Input) unwanted(slot time.Time) bool {
	if in.Trigger.When == nil {
		return false
	}
	facts, err := in.facts(slot)
	if err != nil {
		plain := *in.Trigger
		plain.Run.Labels, plain.Run.Annotations, in.Trigger = nil, nil, &plain
		facts, _ = in.facts(slot) // nothing is left to evaluate
	}
	given := v1alpha1.Values{}
	for _, param := range in.Workflow.Spec.Params {
		if value, found := in.Trigger.Params[param.Name]; found {
			if typed, err := in.renderParam(param, value, &v1alpha1.ExpressionScope{Run: facts}); err == nil {
				given[param.Name] = typed.Value
			}
		}
	}
	vars, err := in.vars(in.scope(given, facts))
	if err != nil {
		return false
	}
	wanted, err := vars.EvalCondition(*in.Trigger.When)
	return err == nil && !wanted
}

// AcceptDelivery decides on the run that Consider has returned. If it is accepted, the status of in.Workflow is
// changed, and the answer holds once that is stored. Under Forbid, in.Runs must be read after the Workflow.
func AcceptDelivery(in Input, identity Identity, run *v1alpha1.WorkflowRun) (Response, error) {
	if answer, found := in.recall(identity); found {
		return answer, nil
	}
	status := in.StoredStatus()
	for _, other := range in.Runs {
		accepted := !IsQueued(other) || slices.Contains(status.Queue, other.Name)
		if in.Trigger.Concurrency == v1alpha1.ConcurrencyForbid && accepted && !other.IsFinished() && key(other) == key(run) {
			return Response{Outcome: Forbidden, Message: fmt.Sprintf("run %s has not ended, and concurrency is Forbid", other.Name)}, nil
		}
	}
	if len(status.Queue) >= MaxPending {
		return Response{}, ErrQueueFull
	}
	status.LastTime, status.Queue = &metav1.Time{Time: in.Now}, append(status.Queue, run.Name)
	status.Deliveries = share(in.Workflow, append(status.Deliveries, strings.Join([]string{run.Name, identity.ID, identity.Body}, ",")))
	statuses := &in.Workflow.Status.Triggers
	if i := slices.IndexFunc(*statuses, func(each v1alpha1.TriggerStatus) bool { return each.Name == status.Name }); i >= 0 {
		(*statuses)[i] = status
	} else {
		*statuses = append(*statuses, status)
	}
	return Response{Outcome: Accepted, Run: run.Name, Message: "the run has been made"}, nil
}

// share returns the latest of a trigger's deliveries, as many as it may remember.
func share(workflow *v1alpha1.Workflow, deliveries []string) []string {
	webhooks := 0
	for i := range workflow.Spec.Triggers {
		if workflow.Spec.Triggers[i].Webhook != nil {
			webhooks++
		}
	}
	return deliveries[max(0, len(deliveries)-MaxRememberedDeliveries/cmp.Or(webhooks, 1)):]
}

// recall looks for a delivery among those that have been accepted.
func (in Input) recall(identity Identity) (Response, bool) {
	for _, entry := range in.StoredStatus().Deliveries {
		run, digests, _ := strings.Cut(entry, ",")
		switch id, body, _ := strings.Cut(digests, ","); {
		case id != "" && id == identity.ID:
			return Response{Outcome: Duplicate, Run: run, Message: "a delivery with this ID has had its run"}, true
		case body != "" && body == identity.Body:
			return Response{Outcome: Duplicate, Run: run, Message: "a delivery with this signed body has had its run"}, true
		}
	}
	return Response{}, false
}
