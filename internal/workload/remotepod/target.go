package remotepod

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/async"
	"windlass.dev/windlass/internal/workload/pod"
)

const (
	// round is how often a site reads its Secret again, and sees whether it is still of use.
	round = 30 * time.Second
	// What fails is tried again after a pause that doubles.
	minPause = 500 * time.Millisecond
	maxPause = 15 * time.Second
)

// Target is one namespace of one cluster, as the Stages of one namespace reach it.
type Target struct {
	address
	all *Targets
	// nudge has the site look at its state before its time.
	nudge chan struct{}
	// requests makes the requests to the API server in the background. It has a mutex of its own.
	requests *async.Fetcher[string, []corev1.Pod]

	link  *link
	reach WatchState
	// pods is the last watch's. It is nil before the first, and while the site rests.
	pods    cache.Indexer
	usedAt  time.Time
	waiters sets.Set[client.ObjectKey]
	// members says of each Stage that may have pods here whether it needs them watched.
	members map[client.ObjectKey]bool
}

// WatchState says how well a site's pods are known. With neither Watched nor Err, it is being connected to.
type WatchState struct {
	Synced bool
	Err    error
	// Since is when the connecting began. It is zero while the site rests.
	Since time.Time
}

// WatchState returns the state of the watch.
func (s *Target) WatchState() WatchState {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.reach
}

// Retain holds on to the site's credentials for a Stage, and if it is busy, keeps the pods watched too.
func (s *Target) Retain(stage *v1alpha1.Stage, busy bool) {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	s.members[client.ObjectKeyFromObject(stage)] = busy
}

func (s *Target) watched() cache.Indexer {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	return s.pods
}

// Pod returns a Stage's pod as it was last seen, or nil. It must not be changed.
func (s *Target) Pod(stage *v1alpha1.Stage, name string) *corev1.Pod {
	if pods := s.watched(); pods != nil {
		object, _, _ := pods.GetByKey(cache.NewObjectName(s.namespace, name).String()) // a store in memory cannot fail
		if found, ok := object.(*corev1.Pod); ok && pod.IsRemotePodOf(found, stage) {
			return found
		}
	}
	return nil
}

// Pods returns all of a Stage's likewise.
func (s *Target) Pods(stage *v1alpha1.Stage) (own []*corev1.Pod) {
	if pods := s.watched(); pods != nil {
		objects, _ := pods.ByIndex(ownerIndex, string(stage.UID)) // the index exists
		for _, object := range objects {
			if found := object.(*corev1.Pod); pod.IsRemotePodOf(found, stage) {
				own = append(own, found)
			}
		}
	}
	return own
}

func (s *Target) stir() {
	select {
	case s.nudge <- struct{}{}:
	default:
	}
}

// serve keeps the site's pods watched while they are wanted, and ends once no Stage has a use for it.
func (s *Target) serve(ctx context.Context) {
	var current *watch
	defer func() { current.stop() }()
	for pause := minPause; ctx.Err() == nil; {
		// A Secret goes with its namespace, before the pods have, so its last kubeconfig still serves here.
		link, err := s.connect(ctx)
		s.requests.ForgetOlderThan(keepReply)
		wanted, kept := s.review()
		if !kept {
			return
		}
		if current != nil && (!wanted || current.link != link) {
			current.stop()
			current = nil
		}
		if wanted && current == nil && link != nil {
			current, err = s.watch(ctx, link)
		}
		sleep := round
		if wanted && current == nil {
			s.report(nil, err)
			sleep, pause = pause, min(2*pause, maxPause)
		}
		select {
		case <-ctx.Done():
		case <-s.nudge:
		case <-time.After(sleep):
		case <-current.broken():
			s.report(nil, current.failure())
			if current.lasted() {
				pause = minPause
			}
			current = nil
			s.rest(ctx, pause)
			pause = min(2*pause, maxPause)
		}
	}
}

func (s *Target) rest(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-s.nudge:
	case <-time.After(pause):
	}
}

// review drops what is no longer of use, and says whether the watch is wanted and the site kept.
func (s *Target) review() (wanted, kept bool) {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	if time.Since(s.usedAt) < round || slices.Contains(slices.Collect(maps.Values(s.members)), true) {
		return true, true
	}
	s.reach, s.pods = WatchState{}, nil
	if kept = len(s.members) > 0; !kept {
		delete(s.all.sites, s.address)
	}
	return false, kept
}

// report records that a watch has listed the pods, or why there is none, and tells those who wait.
func (s *Target) report(pods cache.Indexer, err error) {
	s.all.mutex.Lock()
	defer s.all.mutex.Unlock()
	if err != nil && s.reach.Err != nil && err.Error() == s.reach.Err.Error() {
		return
	}
	if s.reach.Synced, s.reach.Err = err == nil, err; err == nil {
		s.pods = pods
	}
	for stage := range s.waiters {
		s.all.waker.Wake(stage)
	}
	s.waiters.Clear()
}
