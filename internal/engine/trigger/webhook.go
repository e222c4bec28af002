package trigger

import (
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

// MaxRememberedDeliveries is how many deliveries a Workflow's status remembers, to detect duplicates. The Workflow's
// webhook triggers get equal shares of it.
const MaxRememberedDeliveries = 1000

// ErrQueueFull refuses a delivery until some of the queued runs have started.
var ErrQueueFull = fmt.Errorf(
	"the trigger's queue is at its limit of %d runs: send the delivery again later", MaxPending)

// Delivery is an authenticated request to a webhook trigger.
type Delivery struct {
	Identity
	Event *expr.Event
	// Nonce is random. It gives each request a run with its own name, which no other request will accept or delete.
	Nonce string
}

// Outcome says what a trigger did with a delivery.
type Outcome string

// These are the outcomes of a delivery. Only one that is Accepted gets a run.
const (
	Accepted  Outcome = "Accepted"
	Duplicate Outcome = "Duplicate"
	Skipped   Outcome = "Skipped"
	Forbidden Outcome = "Forbidden"
	Suspended Outcome = "Suspended"
)

// Response is the body of the response to a delivery.
type Response struct {
	Outcome Outcome `json:"outcome"`
	// Run is the name of the delivery's run. For a duplicate, it is the run that the first delivery got.
	Run     string `json:"run,omitempty"`
	Message string `json:"message"`
}

// BuildRunForDelivery returns the run that a delivery asks for. If it should get none, it returns the response instead.
// An error means a mistake in the trigger or in the event.
//
// The input needs no Runs, and its Workflow may be stale: AcceptDelivery makes the final decision.
func BuildRunForDelivery(in Input, delivery Delivery) (*v1alpha1.WorkflowRun, Response, error) {
	if response, isDuplicate := in.findDuplicate(delivery.Identity); isDuplicate {
		return nil, response, nil
	}
	if IsPing(delivery.Event) {
		return nil, Response{Outcome: Skipped, Message: "a ping starts no run"}, nil
	}
	if in.Trigger.Suspend {
		return nil, Response{Outcome: Suspended, Message: "the trigger is suspended"}, nil
	}
	in.delivery = &delivery
	scheduledAt := in.Now.Truncate(time.Second)
	run, err := in.buildRun(scheduledAt)
	if err != nil && !in.isWhenFalseDespiteErrors(scheduledAt) {
		return nil, Response{}, errors.New(names.Truncate(err.Error(), names.MaxMessageBytes))
	}
	if run == nil {
		return nil, Response{Outcome: Skipped, Message: "`when` is false"}, nil
	}
	run.Annotations[v1alpha1.AnnotationQueued] = string(in.Workflow.UID)
	run.Annotations[v1alpha1.AnnotationDelivery] = delivery.ID + "," + delivery.Body
	run.Annotations[annotationDeliveredAt] = in.Now.UTC().Format(metav1.RFC3339Micro)
	return run, Response{}, nil
}

// isWhenFalseDespiteErrors evaluates `when` with only the values that can be computed. The events that `when` filters
// out often lack the fields that the params read. Such an event should be skipped, and not be reported as an error.
func (in Input) isWhenFalseDespiteErrors(scheduledAt time.Time) bool {
	if in.Trigger.When == nil {
		return false
	}
	runVariables, err := in.buildRunVariables(scheduledAt)
	if err != nil {
		withoutMetadata := *in.Trigger
		withoutMetadata.Run.Labels = nil
		withoutMetadata.Run.Annotations = nil
		in.Trigger = &withoutMetadata
		runVariables, _ = in.buildRunVariables(scheduledAt) // There is no expression left that could fail.
	}
	params := v1alpha1.Values{}
	for _, param := range in.Workflow.Spec.Params {
		value, found := in.Trigger.Params[param.Name]
		if !found {
			continue
		}
		if rendered, err := in.renderParam(param, value, &v1alpha1.ExpressionScope{Run: runVariables}); err == nil {
			params[param.Name] = rendered.Value
		}
	}
	vars, err := in.newVars(in.buildScope(params, runVariables))
	if err != nil {
		return false
	}
	isTrue, err := vars.EvalCondition(*in.Trigger.When)
	return err == nil && !isTrue
}

// AcceptDelivery decides whether the run from BuildRunForDelivery joins the trigger's queue. If so, it changes the
// status of in.Workflow, and the response is valid only once the caller has stored that status.
// Under the policy Forbid, in.Runs must have been read after the Workflow.
func AcceptDelivery(in Input, identity Identity, run *v1alpha1.WorkflowRun) (Response, error) {
	if response, isDuplicate := in.findDuplicate(identity); isDuplicate {
		return response, nil
	}
	status := in.StoredStatus()
	if in.Trigger.Concurrency == v1alpha1.ConcurrencyForbid {
		for _, other := range in.Runs {
			isAccepted := !IsQueued(other) || slices.Contains(status.Queue, other.Name)
			if isAccepted && !other.IsFinished() && concurrencyKey(other) == concurrencyKey(run) {
				message := fmt.Sprintf("run %s has not ended, and concurrency is Forbid", other.Name)
				return Response{Outcome: Forbidden, Message: message}, nil
			}
		}
	}
	if len(status.Queue) >= MaxPending {
		return Response{}, ErrQueueFull
	}

	status.LastTime = &metav1.Time{Time: in.Now}
	status.Queue = append(status.Queue, run.Name)
	entry := strings.Join([]string{run.Name, identity.ID, identity.Body}, ",")
	status.Deliveries = trimDeliveries(in.Workflow, append(status.Deliveries, entry))
	setStatus(in.Workflow, status)
	return Response{Outcome: Accepted, Run: run.Name, Message: "the run has been made"}, nil
}

// setStatus adds or replaces the status of one trigger.
func setStatus(workflow *v1alpha1.Workflow, status v1alpha1.TriggerStatus) {
	for i := range workflow.Status.Triggers {
		if workflow.Status.Triggers[i].Name == status.Name {
			workflow.Status.Triggers[i] = status
			return
		}
	}
	workflow.Status.Triggers = append(workflow.Status.Triggers, status)
}

// trimDeliveries drops the oldest of a trigger's deliveries, down to its share of MaxRememberedDeliveries.
func trimDeliveries(workflow *v1alpha1.Workflow, deliveries []string) []string {
	webhookTriggers := 0
	for i := range workflow.Spec.Triggers {
		if workflow.Spec.Triggers[i].Webhook != nil {
			webhookTriggers++
		}
	}
	limit := MaxRememberedDeliveries / max(webhookTriggers, 1)
	return deliveries[max(0, len(deliveries)-limit):]
}

// findDuplicate looks for a delivery among those that have been accepted. Each is stored as "RUN,ID,BODY".
func (in Input) findDuplicate(identity Identity) (response Response, isDuplicate bool) {
	for _, entry := range in.StoredStatus().Deliveries {
		runName, digests, _ := strings.Cut(entry, ",")
		id, body, _ := strings.Cut(digests, ",")
		response := Response{Outcome: Duplicate, Run: runName}
		switch {
		case id != "" && id == identity.ID:
			response.Message = "a delivery with this ID has had its run"
			return response, true
		case body != "" && body == identity.Body:
			response.Message = "a delivery with this signed body has had its run"
			return response, true
		}
	}
	return Response{}, false
}
