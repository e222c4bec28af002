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
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/kube/async"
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

// Finder looks entrypoints up in the background. It is a source for the controller whose objects wait for them.
type Finder struct {
	*async.Waker
	reader  client.Reader
	clock   clock.PassiveClock
	fetcher *async.Fetcher[key, Result]
}

// NewFinder returns a Finder that reads service accounts and Secrets through reader.
func NewFinder(reader client.Reader, clk clock.PassiveClock) *Finder {
	waker := &async.Waker{Name: "entrypoint lookups"}
	options := async.Options{Waker: waker, MaxConcurrent: maxLookups, MaxResults: maxAnswers, Clock: clk}
	return &Finder{Waker: waker, reader: reader, clock: clk, fetcher: async.NewFetcher[key, Result](options)}
}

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
	_, isPinned := asked.image.(name.Digest)

	fetched := f.fetcher.Fetch(async.Request[key, Result]{
		Key:    id,
		Waiter: waiter,
		Call: func(ctx context.Context) (Result, error) {
			result := asked.ask(ctx)
			return result, result.Err
		},
		ShouldRepeat: func(last async.Result[Result]) bool {
			return f.clock.Since(last.EndedAt) >= lifetime(last.Err != nil, isPinned)
		},
	})
	// While a failed lookup is repeated, the failure is still the reason for the wait, unless it is long past.
	hasRecentFailure := fetched.Err != nil && f.clock.Since(fetched.EndedAt) < keepFailure+keepTag
	switch {
	case fetched.Succeeded():
		return fetched.Value
	case hasRecentFailure:
		return Result{Err: fetched.Err}
	}
	return Result{Err: ErrPending}
}

// lifetime returns how long the result of a lookup is used. An image is pinned if its name includes a digest.
func lifetime(hasFailed, isPinned bool) time.Duration {
	switch {
	case hasFailed:
		return keepFailure
	case isPinned:
		return keepDigest
	}
	return keepTag
}
