// Package entrypoint finds out what an image runs by default, and which digest its tag points to. It decides which
// credentials and which platform a lookup uses, and who may share its answer for how long. No caller waits for a
// registry.
package entrypoint

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// How long an answer is kept. A digest's cannot change, but the right to read it can.
	keepTag     = time.Minute
	keepDigest  = time.Hour
	keepFailure = 10 * time.Second

	maxAnswers = 1024
	maxLookups = 16
)

var (
	// ErrPending is the answer until the registry has given one.
	ErrPending = errors.New("the registry has not answered yet")
	// ErrPermanent marks a failure that waiting cannot mend.
	ErrPermanent = errors.New("it cannot be looked up")

	errInvalidName = fmt.Errorf("%w, since its name is not valid", ErrPermanent)
)

// Result is what an image runs, or why that is not known. Its slices are shared.
type Result struct {
	Entrypoint, Cmd []string
	// Digest is set in the place of those by Resolve.
	Digest string
	Err    error
}

// key is the hash of a query, credentials included: an answer goes only to those who would have got it themselves.
type key [sha256.Size]byte

type kept struct {
	Result
	until time.Time
}

// Finder looks entrypoints up in the background. It is a source for the controller whose objects wait for them.
type Finder struct {
	reader client.Reader
	clock  clock.PassiveClock
	slots  chan struct{}

	mutex   sync.Mutex
	answers *lru.Cache
	// waiters has an entry for each lookup under way.
	waiters map[key]sets.Set[client.ObjectKey]
	// launch is set by Start.
	launch func(key, query)
}

// NewFinder returns a Finder that reads service accounts and Secrets through reader.
func NewFinder(reader client.Reader, clock clock.PassiveClock) *Finder {
	return &Finder{
		reader: reader, clock: clock, slots: make(chan struct{}, maxLookups),
		answers: lru.New(maxAnswers), waiters: map[key]sets.Set[client.ObjectKey]{},
	}
}

// Start implements source.Source. A controller calls it before it reconciles anything. Lookups end with ctx.
func (f *Finder) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.launch = func(id key, asked query) {
		f.slots <- struct{}{}
		answer := asked.ask(ctx)
		<-f.slots
		for waiter := range f.keep(id, asked, answer) {
			queue.Add(reconcile.Request{NamespacedName: waiter})
		}
	}
	return nil
}

// String names the source in the controller's log, which would otherwise print its fields.
func (f *Finder) String() string { return "entrypoint lookups" }

// FindEntrypoint returns what is known of the image of a pod's container. If that is nothing, or is too old,
// it starts a lookup and has waiter reconciled at its end. The error is the API server's.
func (f *Finder) FindEntrypoint(ctx context.Context, pod *corev1.Pod, container *corev1.Container, waiter client.ObjectKey) (Result, error) {
	image, invalid := name.ParseReference(container.Image)
	if invalid != nil {
		return Result{Err: errInvalidName}, nil //nolint:nilerr // the answer reports it
	}
	if container.ImagePullPolicy == corev1.PullNever {
		return Result{Err: fmt.Errorf("%w, since it is never pulled", ErrPermanent)}, nil
	}
	return f.lookUp(ctx, pod, query{image: image, Architectures: architectures(&pod.Spec)}, waiter)
}

// FindDigest is Find for the digest that an image's tag points to. The answer is not shared with other objects,
// since the tag may have been pushed just before this one began.
func (f *Finder) FindDigest(ctx context.Context, pod *corev1.Pod, image string, waiter client.Object) (Result, error) {
	reference, invalid := name.ParseReference(image)
	if invalid != nil {
		return Result{Err: errInvalidName}, nil //nolint:nilerr // the answer reports it
	}
	return f.lookUp(ctx, pod, query{image: reference, DigestFor: waiter.GetUID()}, client.ObjectKeyFromObject(waiter))
}

// lookUp asks with the credentials that a pod has for the image.
func (f *Finder) lookUp(ctx context.Context, pod *corev1.Pod, asked query, waiter client.ObjectKey) (Result, error) {
	logins, unread, err := credentials(ctx, f.reader, pod, asked.image.Context())
	if err != nil {
		return Result{}, err
	}
	asked.Logins = logins
	answer := f.answer(asked, waiter)
	if answer.Err != nil && unread != "" {
		answer.Err = fmt.Errorf("%w (%s)", answer.Err, unread)
	}
	return answer, nil
}

func (f *Finder) answer(asked query, waiter client.ObjectKey) Result {
	encoded, _ := json.Marshal(asked) // strings always encode
	id := key(sha256.Sum256(append(encoded, asked.image.Name()...)))

	f.mutex.Lock()
	defer f.mutex.Unlock()
	cached, _ := f.answers.Get(id)
	last, known := cached.(kept)
	if known && f.clock.Now().Before(last.until) {
		return last.Result
	}
	if f.waiters[id] == nil {
		f.waiters[id] = sets.New[client.ObjectKey]()
		go f.launch(id, asked)
	}
	f.waiters[id].Insert(waiter)
	// A failure that is being tried again is still the reason for the wait, unless it is long past.
	if last.Err != nil && f.clock.Since(last.until) < keepTag {
		return last.Result
	}
	return Result{Err: ErrPending}
}

// keep stores an answer, and returns those who wait for it.
func (f *Finder) keep(id key, asked query, answer Result) sets.Set[client.ObjectKey] {
	life := keepTag
	if _, pinned := asked.image.(name.Digest); answer.Err != nil {
		life = keepFailure
	} else if pinned {
		life = keepDigest
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.answers.Add(id, kept{Result: answer, until: f.clock.Now().Add(life)})
	waiters := f.waiters[id]
	delete(f.waiters, id)
	return waiters
}
