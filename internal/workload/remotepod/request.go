package remotepod

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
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

	pause time.Duration
}

// Succeeded reports whether the request has succeeded.
func (r Reply) Succeeded() bool { return !r.InFlight && !r.At.IsZero() && r.Err == nil }

// IsDue reports whether the request has yet to be sent, or to be tried again.
func (r Reply) IsDue(now time.Time) bool {
	return !r.InFlight && !r.Succeeded() && !now.Before(r.RetryAt)
}

func replyKey(stage *v1alpha1.Stage, key string) string { return string(stage.UID) + "/" + key }

// Reply returns what has come of a Stage's request.
func (s *Target) Reply(stage *v1alpha1.Stage, key string) Reply {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.replies[replyKey(stage, key)]
}

// IsStartingWork reports whether a request that starts work is under way for a Stage.
func (s *Target) IsStartingWork(stage *v1alpha1.Stage) bool {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.starting[stage.UID] > 0
}

// SendIfDue sends a request if it is due, and returns what has come of it so far.
func (s *Target) SendIfDue(stage *v1alpha1.Stage, request Request) Reply {
	if reply := s.Reply(stage, request.Key); !reply.IsDue(time.Now()) {
		return reply
	}
	return s.Send(stage, request)
}

// Send sends a request, unless it is under way, and has the Stage woken at its end.
func (s *Target) Send(stage *v1alpha1.Stage, request Request) Reply {
	key, waiter := replyKey(stage, request.Key), client.ObjectKeyFromObject(stage)
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	last := s.replies[key]
	if last.InFlight {
		return last
	}
	s.replies[key] = Reply{InFlight: true, At: time.Now(), Err: last.Err}
	uid := stage.UID
	if request.StartsWork {
		s.starting[uid]++
	}
	s.all.launch(func(ctx context.Context) {
		pods, err := s.ask(ctx, request)
		reply := Reply{At: time.Now(), Pods: pods, Err: plain(err)}
		s.all.mutex.Lock()
		defer s.all.mutex.Unlock()
		if err != nil {
			reply.pause = min(max(2*last.pause, minPause), maxPause)
			reply.RetryAt = reply.At.Add(reply.pause)
		}
		if request.StartsWork {
			if s.starting[uid]--; s.starting[uid] == 0 {
				delete(s.starting, uid)
			}
		}
		s.replies[key] = reply
		s.all.wake(waiter)
	})
	return s.replies[key]
}

// ask counts the wait for a turn against the timeout, so that no request is made long after it was decided on.
func (s *Target) ask(ctx context.Context, request Request) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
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
