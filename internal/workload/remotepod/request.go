package remotepod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/async"
)

const (
	// maxConcurrentRequests is the limit for each target.
	maxConcurrentRequests = 16
	requestTimeout        = 15 * time.Second
	// replyLifetime is how long a reply is kept. It is far longer than a requeued Stage takes to read one.
	replyLifetime = 2 * time.Minute
)

// Request is a call to a target's API server, which is made in the background.
type Request struct {
	// Key tells the request from the Stage's other requests. Its reply is found by this key.
	Key string
	// StartsWork is true for a request that creates a pod. It reads the kubeconfig's Secret again first, so that
	// deleting the Secret stops new work. Other requests use the last kubeconfig that was accepted.
	StartsWork bool
	// Do makes the call with the target's client.
	Do func(context.Context, client.Client) ([]corev1.Pod, error)
}

// Reply is the state of a request. The zero Reply means that the request has not been sent.
type Reply struct {
	InFlight bool
	// At is when the request was sent, while it is in flight. After that, it is when the request ended.
	At time.Time
	// Pods is what Request.Do returned. It is shared, and must not be changed.
	Pods []corev1.Pod
	// Err is the last failure, and stays set while the request is retried. It is safe to show in a status.
	Err error
	// RetryAt is when a request that has failed may be sent again.
	RetryAt time.Time
}

// Succeeded reports whether the request has ended without an error.
func (r Reply) Succeeded() bool { return !r.InFlight && !r.At.IsZero() && r.Err == nil }

// IsDue reports whether the request has never been sent, or has failed and may be sent again.
func (r Reply) IsDue(now time.Time) bool {
	return !r.InFlight && !r.Succeeded() && !now.Before(r.RetryAt)
}

// toReply converts the state of a background call into a Reply.
func toReply(result async.Result[[]corev1.Pod]) Reply {
	if result.Running {
		return Reply{InFlight: true, At: result.StartedAt, Err: sanitizeError(result.Err)}
	}
	reply := Reply{At: result.EndedAt, Pods: result.Value, Err: sanitizeError(result.Err)}
	if result.Err != nil {
		reply.RetryAt = reply.At.Add(retryDelay(result.Failures))
	}
	return reply
}

// retryDelay returns how long to wait after a request has failed a number of times in a row.
func retryDelay(failures int) time.Duration {
	backoff := newBackoff()
	for range min(failures-1, backoff.Steps) {
		backoff.Step()
	}
	return backoff.Step()
}

func replyKey(stage *v1alpha1.Stage, requestKey string) string {
	return string(stage.UID) + "/" + requestKey
}

// startGroup names the group of a Stage's requests that start work.
func startGroup(stage *v1alpha1.Stage) string { return "start/" + string(stage.UID) }

// Reply returns the state of the Stage's request with a key. It sends nothing.
func (t *Target) Reply(stage *v1alpha1.Stage, requestKey string) Reply {
	return toReply(t.requests.Peek(replyKey(stage, requestKey)))
}

// IsStartingWork reports whether a Stage has a request in flight that starts work.
func (t *Target) IsStartingWork(stage *v1alpha1.Stage) bool {
	return t.requests.IsGroupRunning(startGroup(stage))
}

// SendIfDue sends a request if its reply IsDue, and returns its state.
func (t *Target) SendIfDue(stage *v1alpha1.Stage, request Request) Reply {
	if reply := t.Reply(stage, request.Key); !reply.IsDue(time.Now()) {
		return reply
	}
	return t.Send(stage, request)
}

// Send sends a request unless it is in flight, and returns its state. The Stage is requeued when the request ends.
func (t *Target) Send(stage *v1alpha1.Stage, request Request) Reply {
	call := async.Request[string, []corev1.Pod]{
		Key:          replyKey(stage, request.Key),
		Waiter:       client.ObjectKeyFromObject(stage),
		Call:         func(ctx context.Context) ([]corev1.Pod, error) { return t.do(ctx, request) },
		ShouldRepeat: func(async.Result[[]corev1.Pod]) bool { return true },
		// The timeout includes the wait for a free slot, so that no request is made long after it was decided on.
		Timeout: requestTimeout,
	}
	if request.StartsWork {
		call.Group = startGroup(stage)
	}
	return toReply(t.requests.Fetch(call))
}

// do makes a request. It connects first if there is no connection, or if the request needs the current Secret.
func (t *Target) do(ctx context.Context, request Request) ([]corev1.Pod, error) {
	t.targets.mutex.Lock()
	conn := t.conn
	t.targets.mutex.Unlock()
	if request.StartsWork || conn == nil {
		var err error
		conn, err = t.connect(ctx)
		if err != nil {
			return nil, err
		}
	}
	return request.Do(ctx, conn)
}
