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
	// maxRequests is how many a site has under way at once.
	maxRequests    = 16
	requestTimeout = 15 * time.Second
	listTimeout    = 30 * time.Second
	// keepReply is far longer than a woken Stage takes to read one.
	keepReply = 2 * time.Minute
)

// Request is something to ask of a site's API server.
type Request struct {
	// Key tells it from the Stage's other requests.
	Key string
	// StartsWork marks one that starts work. It needs the Secret as it is now, where others make do with
	// the last kubeconfig that was accepted.
	StartsWork bool
	Do         func(context.Context, client.Client) ([]corev1.Pod, error)
}

// Reply is what has come of a request. The zero Reply is that of one which has not been sent.
type Reply struct {
	InFlight bool
	// At is when it was sent, while it is under way, and then when it ended.
	At time.Time
	// Pods must not be changed.
	Pods []corev1.Pod
	// Err stays while the request is tried again. It holds nothing of the Secret.
	Err error
	// RetryAt is when one that has failed may be sent again.
	RetryAt time.Time
}

// Succeeded reports whether the request has succeeded.
func (r Reply) Succeeded() bool { return !r.InFlight && !r.At.IsZero() && r.Err == nil }

// IsDue reports whether the request has yet to be sent, or to be tried again.
func (r Reply) IsDue(now time.Time) bool {
	return !r.InFlight && !r.Succeeded() && !now.Before(r.RetryAt)
}

func replyKey(stage *v1alpha1.Stage, key string) string { return string(stage.UID) + "/" + key }

// toReply converts the state of a background call into a Reply.
func toReply(result async.Result[[]corev1.Pod]) Reply {
	if result.Running {
		return Reply{InFlight: true, At: result.StartedAt, Err: plain(result.Err)}
	}
	reply := Reply{At: result.EndedAt, Pods: result.Value, Err: plain(result.Err)}
	if result.Err != nil {
		// The pause doubles with each failure. Limiting the shift keeps it from overflowing.
		const maxDoublings = 16
		reply.RetryAt = reply.At.Add(min(minPause<<min(result.Failures-1, maxDoublings), maxPause))
	}
	return reply
}

// Reply returns what has come of a Stage's request.
func (s *Target) Reply(stage *v1alpha1.Stage, key string) Reply {
	return toReply(s.requests.Peek(replyKey(stage, key)))
}

// IsStartingWork reports whether a request that starts work is under way for a Stage.
func (s *Target) IsStartingWork(stage *v1alpha1.Stage) bool {
	return s.requests.IsGroupRunning(startGroup(stage))
}

// startGroup names the group of a Stage's requests that start work.
func startGroup(stage *v1alpha1.Stage) string { return "start/" + string(stage.UID) }

// SendIfDue sends a request if it is due, and returns what has come of it so far.
func (s *Target) SendIfDue(stage *v1alpha1.Stage, request Request) Reply {
	if reply := s.Reply(stage, request.Key); !reply.IsDue(time.Now()) {
		return reply
	}
	return s.Send(stage, request)
}

// Send sends a request, unless it is under way, and has the Stage woken at its end.
func (s *Target) Send(stage *v1alpha1.Stage, request Request) Reply {
	call := async.Request[string, []corev1.Pod]{
		Key:          replyKey(stage, request.Key),
		Waiter:       client.ObjectKeyFromObject(stage),
		Call:         func(ctx context.Context) ([]corev1.Pod, error) { return s.ask(ctx, request) },
		ShouldRepeat: func(async.Result[[]corev1.Pod]) bool { return true },
		// The timeout includes the wait for a free slot, so that no request is made long after it was decided on.
		Timeout: requestTimeout,
	}
	if request.StartsWork {
		call.Group = startGroup(stage)
	}
	return toReply(s.requests.Fetch(call))
}

// ask makes a request. It connects first if there is no connection, or if the request needs the current Secret.
func (s *Target) ask(ctx context.Context, request Request) ([]corev1.Pod, error) {
	s.all.mutex.Lock()
	current := s.link
	s.all.mutex.Unlock()
	if request.StartsWork || current == nil {
		var err error
		if current, err = s.connect(ctx); err != nil {
			return nil, err
		}
	}
	return request.Do(ctx, current)
}
