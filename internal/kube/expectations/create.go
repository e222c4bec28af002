package expectations

import (
	"context"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newborn is how long the answer to a create stands in for a live read. It is far shorter than a
// change of leader, so no other manager can have acted on the object meanwhile.
const newborn = time.Second

// birth is a create that is under way, or has just been answered.
type birth struct {
	answered chan struct{}
	// version is empty if the create failed.
	version string
	at      time.Time
	used    atomic.Bool
}

// Create creates an object that this guard's reconciler is about to act on. The answer then saves that
// reconciler's first Fresh a request.
func (g *Tracker) Create(ctx context.Context, object client.Object) error {
	made := &birth{answered: make(chan struct{}), at: time.Now()}
	defer close(made.answered)
	g.births.Add(client.ObjectKeyFromObject(object), made)
	err := g.client.Create(ctx, object)
	if err == nil {
		made.version = object.GetResourceVersion()
	}
	return err
}

// ExpectedUntil returns until when an object that Create has made may be expected in the cache, or the zero
// time. To make it again before then would only be refused.
func (g *Tracker) ExpectedUntil(key client.ObjectKey) time.Time {
	if made := g.born(key); made != nil {
		return made.at.Add(newborn)
	}
	return time.Time{}
}

// justMade reports, once, whether an object is the very version that Create has just returned.
func (g *Tracker) justMade(object client.Object) bool {
	made := g.born(client.ObjectKeyFromObject(object))
	return made != nil && made.version == object.GetResourceVersion() && !made.used.Swap(true)
}

// born returns the birth of an object that is still newborn. The watch may have been quicker than the answer.
func (g *Tracker) born(key client.ObjectKey) *birth {
	value, found := g.births.Get(key)
	if !found {
		return nil
	}
	made := value.(*birth)
	select {
	case <-made.answered:
		if made.version != "" && time.Since(made.at) < newborn {
			return made
		}
	case <-time.After(newborn - time.Since(made.at)):
	}
	return nil
}
