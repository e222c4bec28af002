package values

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// ReasonNotRecorded is the reason of the event on a run that is kept because history does not have it yet.
const ReasonNotRecorded = "NotRecorded"

const (
	// notRecordedWarningDelay is how long recording a run may fail before the run gets that event.
	notRecordedWarningDelay = 3 * time.Second
	// maxHistoryRetryDelay bounds the delay between two requests about one run. It is long, because an outage can
	// leave thousands of runs waiting.
	maxHistoryRetryDelay = 2 * time.Minute
	// maxHistorySilence is how long the gateway may answer no request about a record before it counts as down.
	maxHistorySilence = 10 * time.Second
)

// IsRecorded reports whether a finished run can be deleted without a loss to history. If it cannot, the waiter is
// requeued when there is news.
func (s *AsyncStore) IsRecorded(waiter client.Object, run *v1alpha1.WorkflowRun, recorder events.EventRecorder) bool {
	if !history.IsRecordable(run) {
		return true
	}
	// The call runs in the background, so it gets copies of what it needs from the run.
	namespace, name, uid := run.Namespace, run.Name, string(run.UID)
	round := protocol.FinishedRound{Number: run.Status.Round.Number, Finished: history.FinishedAt(run)}
	confirm := func(ctx context.Context, gateway *gatewayclient.Client) response {
		err := gateway.ConfirmRecord(ctx, namespace, name, uid, round)
		if err == nil || gatewayclient.IsBacklog(err) {
			s.lastRecordAnswer.Store(time.Now().UnixNano())
		}
		// A refusal is treated like an outage, so that the request is repeated until it succeeds.
		if err != nil && !gatewayclient.IsUnavailable(err) {
			err = &gatewayclient.UnavailableError{Cause: err}
		}
		return response{err: err}
	}

	result := s.fetch(recordKey(run), client.ObjectKeyFromObject(waiter), maxHistoryRetryDelay, confirm)
	hasFailed := result.Err != nil && !gatewayclient.IsBacklog(result.Err)
	if hasFailed && time.Since(result.FailingSince) > notRecordedWarningDelay {
		recorder.Eventf(run, nil, corev1.EventTypeWarning, ReasonNotRecorded, "Delete",
			"kept until history has it: %.500v", errors.Unwrap(result.Err))
	}
	return result.Succeeded()
}

// IsInBacklog reports whether a run that IsRecorded has just denied is only waiting for its turn: in the gateway, or
// among the requests to a gateway that is answering.
func (s *AsyncStore) IsInBacklog(run *v1alpha1.WorkflowRun) bool {
	result := s.fetcher.Peek(recordKey(run))
	if result.Running && result.EndedAt.IsZero() {
		return time.Since(time.Unix(0, s.lastRecordAnswer.Load())) < maxHistorySilence
	}
	return gatewayclient.IsBacklog(result.Err)
}

func recordKey(run *v1alpha1.WorkflowRun) string {
	return fmt.Sprint("record ", run.UID, run.Status.Round.Number)
}

// RecordedOutcomes returns how a restored run and its children ended, according to history. The error says why
// history cannot tell. While ready is false, and after an outage, the waiter is requeued when there is news.
func (s *AsyncStore) RecordedOutcomes(
	waiter client.Object, run *v1alpha1.WorkflowRun,
) (outcomes *history.Outcomes, ready bool, err error) {
	namespace, originalUID := run.Namespace, string(v1alpha1.OriginalUID(run))
	read := func(ctx context.Context, gateway *gatewayclient.Client) response {
		record, err := gateway.OpenRecord(ctx, namespace, originalUID)
		if gatewayclient.IsHistoryDisabled(err) {
			return response{err: errors.New("history is off")}
		}
		if err != nil {
			return response{err: err}
		}
		defer record.Close()
		recorded, err := history.ReadOutcomes(record)
		return response{outcomes: recorded, err: err}
	}

	key := "outcomes " + string(run.UID)
	result := s.fetch(key, client.ObjectKeyFromObject(waiter), maxHistoryRetryDelay, read)
	if !result.Succeeded() {
		return nil, result.FirstErr != nil, result.FirstErr
	}
	// The run's children share the response. The run itself asks afresh next time, because a record that is missing
	// or out of date may have been written by then.
	if waiter.GetUID() == run.UID {
		s.fetcher.Forget(key)
	}
	return result.Value.outcomes, true, result.Value.err
}
