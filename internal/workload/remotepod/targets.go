// Package remotepod reaches the pods that run in another namespace or cluster. It decides which kubeconfigs
// are accepted, and when a place is watched. No caller waits for it: reads come from a watch, requests
// are made in the background, and a Stage is woken when there is news for it.
package remotepod

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
)

// DefaultUnreachableTimeout is the Patience of an installed manager.
const DefaultUnreachableTimeout = 5 * time.Minute

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Targets holds the places that Stages use.
type Targets struct {
	// LocalConfig is the manager's own configuration, for the other namespaces of its cluster.
	LocalConfig *rest.Config
	// Secrets reads kubeconfigs from the API server.
	Secrets client.Reader
	// UnreachableTimeout is how long a deleted Stage waits for a place that cannot be reached.
	UnreachableTimeout time.Duration

	// mutex also guards each site's fields. Nothing waits while it is held.
	mutex sync.Mutex
	// launch runs something in the background, until the manager stops.
	launch func(func(context.Context))
	queues []queue
	sites  map[address]*Target
}

// address includes the home namespace, so that namespaces share neither credentials nor requests.
type address struct {
	home, namespace string
	secret          v1alpha1.KeyRef
}

func (a address) String() string {
	if a.secret.Name == "" {
		return "namespace " + a.namespace
	}
	return fmt.Sprintf("namespace %s of the cluster in Secret %s", a.namespace, a.secret.Name)
}

// Source is a source of the Stages for which there is news. The sites end with its controller.
func (s *Targets) Source() source.Source {
	return source.Func(func(ctx context.Context, wakes queue) error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.queues, s.launch = append(s.queues, wakes), func(do func(context.Context)) { go do(ctx) }
		return nil
	})
}

// wake is called with the mutex held.
func (s *Targets) wake(stage client.ObjectKey) {
	for _, wakes := range s.queues {
		wakes.Add(reconcile.Request{NamespacedName: stage})
	}
}

// For returns the site of a Stage's pods, and has it watched for a while at least. The Stage is woken
// when it next comes into reach, or goes out of it.
func (s *Targets) For(stage *v1alpha1.Stage, place *v1alpha1.ExecutionTarget) *Target {
	at := address{home: stage.Namespace, namespace: place.Namespace}
	if place.KubeconfigSecretRef != nil {
		at.secret = *place.KubeconfigSecretRef
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	site := s.sites[at]
	if site == nil {
		site = &Target{
			address: at, all: s, nudge: make(chan struct{}, 1), turns: make(chan struct{}, maxRequests),
			waiters: sets.New[client.ObjectKey](), members: map[client.ObjectKey]bool{}, replies: map[string]Reply{}, starting: map[types.UID]int{},
		}
		if s.sites == nil {
			s.sites = map[address]*Target{}
		}
		s.sites[at] = site
		s.launch(site.serve)
	}
	if site.reach.Since.IsZero() {
		site.reach.Since = time.Now()
		site.stir()
	}
	site.usedAt = time.Now()
	site.waiters.Insert(client.ObjectKeyFromObject(stage))
	return site
}

// Release takes back what Keep did for a Stage.
func (s *Targets) Release(stage client.ObjectKey) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, site := range s.sites {
		delete(site.members, stage)
		site.waiters.Delete(stage)
	}
}
