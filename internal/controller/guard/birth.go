package guard

import (
	"context"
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
}

// Create creates an object that this guard's reconciler is about to act on. The answer then saves that
// reconciler's first Fresh a request.
func (g *Guard) Create(ctx context.Context, object client.Object) error {
	made := &birth{answered: make(chan struct{}), at: time.Now()}
	defer close(made.answered)
	g.births.Add(client.ObjectKeyFromObject(object), made)
	err := g.client.Create(ctx, object)
	if err == nil {
		made.version = object.GetResourceVersion()
	}
	return err
}

// justMade reports, once, whether an object is the very version that Create has just returned. The watch
// may have been quicker than that answer.
func (g *Guard) justMade(object client.Object) bool {
	key := client.ObjectKeyFromObject(object)
	value, found := g.births.Get(key)
	if !found {
		return false
	}
	g.births.Remove(key)
	made := value.(*birth)
	select {
	case <-made.answered:
		return made.version == object.GetResourceVersion() && time.Since(made.at) < newborn
	case <-time.After(newborn - time.Since(made.at)):
		return false
	}
}
