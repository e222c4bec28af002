package remote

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
	// Starts marks one that starts work. It needs the Secret as it is now, where others make do with
	// the last kubeconfig that was accepted.
	Starts bool
	Do     func(context.Context, client.Client) ([]corev1.Pod, error)
}

// Reply is what has come of a request. The zero Reply is that of one which has not been sent.
type Reply struct {
	Underway bool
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

// Done reports whether the request has succeeded.
func (r Reply) Done() bool { return !r.Underway && !r.At.IsZero() && r.Err == nil }

// Due reports whether the request has yet to be sent, or to be tried again.
func (r Reply) Due(now time.Time) bool { return !r.Underway && !r.Done() && !now.Before(r.RetryAt) }

func replyKey(stage *v1alpha1.Stage, key string) string { return string(stage.UID) + "/" + key }

// Reply returns what has come of a Stage's request.
func (s *Site) Reply(stage *v1alpha1.Stage, key string) Reply {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.replies[replyKey(stage, key)]
}

// Starting reports whether a request that starts work is under way for a Stage.
func (s *Site) Starting(stage *v1alpha1.Stage) bool {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.starting[stage.UID] > 0
}

// Ensure sends a request if it is due, and returns what has come of it so far.
func (s *Site) Ensure(stage *v1alpha1.Stage, request Request) Reply {
	if reply := s.Reply(stage, request.Key); !reply.Due(time.Now()) {
		return reply
	}
	return s.Send(stage, request)
}

// Send sends a request, unless it is under way, and has the Stage woken at its end.
func (s *Site) Send(stage *v1alpha1.Stage, request Request) Reply {
	key, waiter := replyKey(stage, request.Key), client.ObjectKeyFromObject(stage)
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	last := s.replies[key]
	if last.Underway {
		return last
	}
	s.replies[key] = Reply{Underway: true, At: time.Now(), Err: last.Err}
	uid := stage.UID
	if request.Starts {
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
		if request.Starts {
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
func (s *Site) ask(ctx context.Context, request Request) ([]corev1.Pod, error) {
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
	if request.Starts || current == nil {
		var err error
		if current, err = s.connect(ctx); err != nil {
			return nil, err
		}
	}
	return request.Do(ctx, current)
}
