package throttle

import (
	"cmp"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// hogging is how long a pass takes before the rest of its run gives way.
const hogging = time.Second

// Share keeps one run, whose passes are slow, from taking all of a reconciler's workers. Its zero value is ready for use.
type Share struct {
	mutex sync.Mutex
	// began holds, by run and oldest first, when the passes that are under way did.
	began map[string][]*time.Time
}

// Take returns what to call after a pass over a part of a run, or else the time at which to ask again.
func (s *Share) Take(part metav1.Object, now time.Time) (done func(), turn time.Time) {
	run := part.GetNamespace() + "/" + cmp.Or(part.GetLabels()[v1alpha1.LabelRun], part.GetName())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if passes := s.began[run]; len(passes) > 0 && now.Sub(*passes[0]) > hogging {
		return nil, now.Add(hogging)
	}
	if s.began == nil {
		s.began = map[string][]*time.Time{}
	}
	s.began[run] = append(s.began[run], &now)
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.began[run] = slices.DeleteFunc(s.began[run], func(began *time.Time) bool { return began == &now }); len(s.began[run]) == 0 {
			delete(s.began, run)
		}
	}, turn
}
