// Package receiver handles the HTTP requests to webhook triggers, which are called deliveries. The gateway forwards
// them to any replica of the manager, and package manager calls Setup to serve them.
//
// The receiver authenticates each delivery itself, and trusts nothing just because it came through the gateway.
// Package engine/trigger works out what a delivery leads to. This package limits what a delivery may cost, makes the
// writes (accept.go), and chooses the response.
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
	"sigs.k8s.io/controller-runtime/pkg/log"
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
	// retryAfterSeconds is how long a sender is asked to wait before it tries again.
	retryAfterSeconds = 5
	// workflowLockCount is the number of locks that the Workflows are spread over.
	workflowLockCount = 256
)

// errUnauthenticated is the only answer that a sender gets without the secret. It does not reveal whether the trigger
// exists.
var errUnauthenticated = protocol.Errorf(http.StatusUnauthorized,
	"there is no such webhook trigger, or the signature or the token is wrong; "+
		"if its Secret is at fault, the Workflow's events say so")

type receiver struct {
	client     client.Client
	apiReader  client.Reader
	clock      clock.PassiveClock
	recorder   events.EventRecorder
	programs   *compile.Cache
	limiter    *expr.Limiter
	bodies     *deliverybody.Reader
	secrets    *secretCache
	rateLimits *rateLimits
	// workflowLocks keeps one replica's deliveries from conflicting with each other. It only saves retries: it is the
	// resourceVersion that makes the writes safe.
	workflowLocks keymutex.KeyMutex
	// largeBodyMutex lets only one large body be parsed at a time. A parsed body takes several times its own size.
	largeBodyMutex sync.Mutex
}

// Setup adds the route for deliveries to a manager's webhook server.
func Setup(mgr manager.Manager, programs *compile.Cache, clk clock.PassiveClock, limiter *expr.Limiter) {
	r := newReceiver(mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("windlass.dev/workflow"), programs, clk)
	r.limiter = limiter
	mgr.GetWebhookServer().Register(protocol.DeliveryRoute, r)
}

func newReceiver(
	cachedClient client.Client, apiReader client.Reader, recorder events.EventRecorder, programs *compile.Cache,
	clk clock.PassiveClock,
) *receiver {
	r := &receiver{
		client:        cachedClient,
		apiReader:     apiReader,
		clock:         clk,
		recorder:      recorder,
		programs:      programs,
		bodies:        deliverybody.NewReader(),
		rateLimits:    newRateLimits(),
		workflowLocks: keymutex.NewHashed(workflowLockCount),
	}
	r.secrets = newSecretCache(apiReader, clk, func(in trigger.Input, err error) {
		r.recordWarning(in, v1alpha1.ReasonSecretUnusable, err)
	})
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var response trigger.Response
	err := r.bodies.Read(w, request, func(body []byte) (err error) {
		// Carry on if the sender disconnects. Stopping halfway would leave a run that is never accepted.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(request.Context()), trigger.AcceptTimeout)
		defer cancel()
		workflow := client.ObjectKey{Namespace: request.PathValue("namespace"), Name: request.PathValue("workflow")}
		delivery := trigger.DeliveryRequest{Header: request.Header, Body: body}
		response, err = r.receive(ctx, workflow, request.PathValue("trigger"), delivery)
		return err
	})
	if err != nil {
		writeError(w, request, err)
		return
	}
	// Every outcome is a 2xx, even if the trigger drops the delivery on purpose. GitLab disables a webhook that gets
	// any other status four times in a row.
	status := http.StatusOK
	if response.Outcome == trigger.Accepted {
		status = http.StatusAccepted
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(response) // This fails only if the sender has disconnected.
}

func writeError(w http.ResponseWriter, request *http.Request, err error) {
	status := protocol.StatusOf(err)
	// Some versions of GitLab disable a webhook for good after four 4xx responses, but only for a while after 5xx.
	if status == http.StatusTooManyRequests && request.Header.Get("X-Gitlab-Token") != "" {
		status = http.StatusServiceUnavailable
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(retryAfterSeconds))
	}
	http.Error(w, err.Error(), status)
}

// receive authenticates a delivery and handles it. It records an event if an authentic delivery is refused.
func (r *receiver) receive(
	ctx context.Context, workflow client.ObjectKey, triggerName string, delivery trigger.DeliveryRequest,
) (trigger.Response, error) {
	in, err := r.findTrigger(ctx, workflow, triggerName)
	if err != nil {
		return trigger.Response{}, err
	}
	var secret []byte
	if in.Trigger != nil {
		secret = r.secrets.get(ctx, in)
	}
	identity, isAuthentic := delivery.Authenticate(secret)
	if !isAuthentic {
		return trigger.Response{}, errUnauthenticated
	}

	in.Workflow = in.Workflow.DeepCopy()
	response, err := r.handleAuthentic(ctx, in, identity, delivery)
	logger := log.FromContext(ctx).V(2)
	if err != nil {
		logger.Info("Refused a delivery", "workflow", workflow, "trigger", triggerName, "cause", err)
		r.recordWarning(in, v1alpha1.ReasonDeliveryRefused, err)
		return response, err
	}
	logger.Info("Received a delivery",
		"workflow", workflow, "trigger", triggerName, "outcome", response.Outcome, "run", response.Run)
	// The sender's log shows these as successes, so the Workflow's owner would not otherwise learn of them.
	if response.Outcome == trigger.Forbidden || response.Outcome == trigger.Suspended {
		r.recordWarning(in, v1alpha1.ReasonDeliveryRefused, protocol.Errorf(http.StatusOK, "%s", response.Message))
	}
	return response, nil
}

// findTrigger looks a webhook trigger up in the cache. The input's Trigger is nil if there is no such trigger, and its
// Workflow shares memory with the cache.
func (r *receiver) findTrigger(ctx context.Context, key client.ObjectKey, name string) (trigger.Input, error) {
	in := trigger.Input{Workflow: &v1alpha1.Workflow{}, Now: r.clock.Now(), Limiter: r.limiter}
	if err := r.client.Get(ctx, key, in.Workflow, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return in, errors.New("the manager is starting: send the delivery again")
	}
	spec := trigger.Find(in.Workflow, name)
	if spec != nil && spec.Webhook != nil && in.Workflow.DeletionTimestamp == nil {
		in.Trigger = spec
	}
	return in, nil
}

// handleAuthentic handles a delivery whose sender knows the secret. Only a delivery that would get a run counts towards
// the rate limit, so neither replays nor the events that `when` filters out can use it up.
func (r *receiver) handleAuthentic(
	ctx context.Context, in trigger.Input, identity trigger.Identity, delivery trigger.DeliveryRequest,
) (trigger.Response, error) {
	program, _ := r.programs.Workflow(compile.Definitions{Workflow: &in.Workflow.Spec}, field.NewPath("spec"))
	if program == nil {
		return trigger.Response{}, protocol.Errorf(http.StatusUnprocessableEntity,
			"the Workflow is not valid: its condition Ready says why")
	}
	run, response, err := r.buildRun(in, identity, delivery)
	if err != nil || run == nil {
		return response, err
	}
	if !r.rateLimits.allow(in) {
		return response, errTooFast
	}
	return r.accept(ctx, in, identity, run)
}

// parseEvent parses the body of a delivery. If the body is large, it takes turns with the manager's other large texts.
func (r *receiver) parseEvent(request trigger.DeliveryRequest) (*expr.Event, error) {
	release := r.limiter.AcquireParsing(len(request.Body))
	defer release()
	return request.ParseEvent()
}

// buildRun parses a delivery, and returns the run that it asks for. If it should get none, it returns the response.
func (r *receiver) buildRun(
	in trigger.Input, identity trigger.Identity, request trigger.DeliveryRequest,
) (*v1alpha1.WorkflowRun, trigger.Response, error) {
	if len(request.Body) > deliverybody.MaxSmallSize {
		r.largeBodyMutex.Lock()
		defer r.largeBodyMutex.Unlock()
	}
	event, err := r.parseEvent(request)
	if err != nil {
		return nil, trigger.Response{}, protocol.Errorf(http.StatusBadRequest, "%v", err)
	}
	delivery := trigger.Delivery{Identity: identity, Event: event, Nonce: rand.Text()}
	run, response, err := trigger.BuildRunForDelivery(in, delivery)
	if err != nil {
		return nil, response, protocol.Errorf(http.StatusUnprocessableEntity, "%v", err)
	}
	return run, response, nil
}

// recordWarning records an event on the Workflow, whose owner seldom sees the responses that the sender gets.
func (r *receiver) recordWarning(in trigger.Input, reason string, cause error) {
	message := names.Truncate("trigger "+in.Trigger.Name+": "+cause.Error(), names.MaxMessageBytes)
	// The recorder merges events that differ only in their message, so each trigger and status gets its own action.
	action := "Trigger/" + in.Trigger.Name + "/" + strconv.Itoa(protocol.StatusOf(cause))
	r.recorder.Eventf(in.Workflow, nil, corev1.EventTypeWarning, reason, action, "%s", message)
}
