// Package receiver answers the deliveries that the gateway passes to the manager. It decides what a
// sender is told, and what a delivery may cost before and after its sender is known. Every replica
// serves it, and it trusts nothing for having come from the gateway.
package receiver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/deliverybody"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

const (
	// retryAfter is how many seconds a sender is asked to wait.
	retryAfter = 5
	// stripes is the number of locks that Workflows are spread over.
	stripes = 256
)

// errStranger is all that is said to a sender who has not proved to know the secret.
var errStranger = protocol.Errorf(http.StatusUnauthorized,
	"there is no such webhook trigger, or the signature or the token is wrong; if its Secret is at fault, the Workflow's events say so")

// statusOf returns a 2xx for every outcome, also for a delivery that the trigger drops on purpose.
// GitLab disables a webhook that gets any other answer four times in a row.
func statusOf(outcome trigger.Outcome) int {
	if outcome == trigger.Accepted {
		return http.StatusAccepted
	}
	return http.StatusOK
}

type receiver struct {
	client   client.Client
	live     client.Reader
	clock    clock.PassiveClock
	recorder events.EventRecorder
	plans    *compile.Cache
	limiter  *expr.Limiter
	intake   *deliverybody.Reader
	secrets  *secrets
	rates    *rates
	// turns only spares one replica's deliveries from conflicts with each other.
	turns keymutex.KeyMutex
	// parsingLarge is held while a large body is in its parsed form, which takes several times its size.
	parsingLarge sync.Mutex
}

// Setup adds the route of deliveries to a manager's webhook server.
func Setup(mgr manager.Manager, plans *compile.Cache, clock clock.PassiveClock, limiter *expr.Limiter) {
	r := newReceiver(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("windlass.dev/workflow"), plans, clock)
	r.limiter = limiter
	mgr.GetWebhookServer().Register(protocol.DeliveryRoute, r)
}

func newReceiver(cached client.Client, live client.Reader, recorder events.EventRecorder, plans *compile.Cache, clock clock.PassiveClock) *receiver {
	r := &receiver{
		client: cached, live: live, clock: clock, recorder: recorder, plans: plans,
		intake: deliverybody.NewReader(), rates: newRates(), turns: keymutex.NewHashed(stripes),
	}
	r.secrets = newSecrets(live, clock, func(in trigger.Input, err error) { r.warn(in, v1alpha1.ReasonSecretUnusable, err) })
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var answer trigger.Response
	err := r.intake.Read(w, request, func(body []byte) (err error) {
		// To stop when the sender leaves would leave a run behind that is never accepted.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), trigger.AcceptTimeout)
		defer cancel()
		workflow := client.ObjectKey{Namespace: request.PathValue("namespace"), Name: request.PathValue("workflow")}
		answer, err = r.receive(ctx, workflow, request.PathValue("trigger"), trigger.DeliveryRequest{Header: request.Header, Body: body})
		return err
	})
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(statusOf(answer.Outcome))
		_ = json.NewEncoder(w).Encode(answer) // a sender that has left cannot be told
		return
	}
	status := protocol.StatusOf(err)
	// Some versions of GitLab disable a webhook for good after four answers of 4xx, and only for a while after 5xx.
	if status == http.StatusTooManyRequests && request.Header.Get("X-Gitlab-Token") != "" {
		status = http.StatusServiceUnavailable
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(retryAfter))
	}
	http.Error(w, err.Error(), status)
}

func (r *receiver) receive(ctx context.Context, workflow client.ObjectKey, name string, request trigger.DeliveryRequest) (trigger.Response, error) {
	in, err := r.find(ctx, workflow, name)
	if err != nil {
		return trigger.Response{}, err
	}
	var secret []byte
	if in.Trigger != nil {
		secret = r.secrets.of(ctx, in)
	}
	identity, authentic := request.Authenticate(secret)
	if !authentic {
		return trigger.Response{}, errStranger
	}
	in.Workflow = in.Workflow.DeepCopy()
	answer, err := r.answer(ctx, in, identity, request)
	if err != nil {
		r.warn(in, v1alpha1.ReasonDeliveryRefused, err)
	}
	// The sender's log shows these as successes, so the Workflow's owner would not otherwise learn of them.
	if answer.Outcome == trigger.Forbidden || answer.Outcome == trigger.Suspended {
		r.warn(in, v1alpha1.ReasonDeliveryRefused, protocol.Errorf(http.StatusOK, "%s", answer.Message))
	}
	return answer, err
}

// find looks only in the cache, and shares its memory. The trigger is nil unless it takes deliveries.
func (r *receiver) find(ctx context.Context, key client.ObjectKey, name string) (trigger.Input, error) {
	in := trigger.Input{Workflow: &v1alpha1.Workflow{}, Now: r.clock.Now(), Limiter: r.limiter}
	if err := r.client.Get(ctx, key, in.Workflow, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return in, errors.New("the manager is starting: send the delivery again")
	}
	if spec := trigger.Find(in.Workflow, name); spec != nil && spec.Webhook != nil && in.Workflow.DeletionTimestamp == nil {
		in.Trigger = spec
	}
	return in, nil
}

// answer deals with an authentic delivery. Only one that would get a run counts towards the rate, so
// neither replays nor the events that `when` rules out use it up.
func (r *receiver) answer(ctx context.Context, in trigger.Input, identity trigger.Identity, request trigger.DeliveryRequest) (trigger.Response, error) {
	if plan, _ := r.plans.Workflow(compile.Definitions{Workflow: &in.Workflow.Spec}, field.NewPath("spec")); plan == nil {
		return trigger.Response{}, protocol.Errorf(http.StatusUnprocessableEntity, "the Workflow is not valid: its condition Ready says why")
	}
	run, answer, err := r.consider(in, identity, request)
	switch {
	case err != nil:
		return answer, err
	case run == nil:
		return answer, nil
	case !r.rates.allow(in):
		return answer, errTooFast
	}
	return r.accept(ctx, in, identity, run)
}

// consider parses a delivery, and returns the run that it asks for or else the answer.
func (r *receiver) consider(
	in trigger.Input, identity trigger.Identity, request trigger.DeliveryRequest,
) (*v1alpha1.WorkflowRun, trigger.Response, error) {
	if len(request.Body) > deliverybody.MaxSmallSize {
		r.parsingLarge.Lock()
		defer r.parsingLarge.Unlock()
	}
	event, err := request.ParseEvent()
	if err != nil {
		return nil, trigger.Response{}, protocol.Errorf(http.StatusBadRequest, "%v", err)
	}
	run, answer, err := trigger.BuildRunForDelivery(in, trigger.Delivery{Identity: identity, Event: event, Nonce: rand.Text()})
	if err != nil {
		return nil, answer, protocol.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	return run, answer, nil
}

// warn tells the Workflow's owner, who seldom sees what the sender is told.
func (r *receiver) warn(in trigger.Input, reason string, cause error) {
	message := names.Truncate("trigger "+in.Trigger.Name+": "+cause.Error(), names.MaxMessageBytes)
	// The recorder merges events that differ only in their message, so the action tells causes apart.
	action := "Trigger/" + in.Trigger.Name + "/" + strconv.Itoa(protocol.StatusOf(cause))
	r.recorder.Eventf(in.Workflow, nil, corev1.EventTypeWarning, reason, action, "%s", message)
}
