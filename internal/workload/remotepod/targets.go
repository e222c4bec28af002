// Package remotepod reaches the pods that run in another namespace or cluster. It decides which kubeconfigs
// are accepted, and when a place is watched. No caller waits for it: reads come from a watch, requests
// are made in the background, and a Stage is woken when there is news for it.
package remotepod

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/async"
)

// DefaultUnreachableTimeout is the Patience of an installed manager.
const DefaultUnreachableTimeout = 5 * time.Minute

// Targets holds the places that Stages use.
type Targets struct {
	// LocalConfig is the manager's own configuration, for the other namespaces of its cluster.
	LocalConfig *rest.Config
	// Secrets reads kubeconfigs from the API server.
	Secrets client.Reader
	// UnreachableTimeout is how long a deleted Stage waits for a place that cannot be reached.
	UnreachableTimeout time.Duration

	// waker requeues Stages, and runs background work until the manager stops.
	waker async.Waker

	// mutex also guards each site's fields. Nothing waits while it is held.
	mutex sync.Mutex
	sites map[address]*Target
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
	return &s.waker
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
			address: at, all: s, nudge: make(chan struct{}, 1),
			requests: async.NewFetcher[string, []corev1.Pod](async.Options{Waker: &s.waker, MaxConcurrent: maxRequests}),
			waiters:  sets.New[client.ObjectKey](), members: map[client.ObjectKey]bool{},
		}
		if s.sites == nil {
			s.sites = map[address]*Target{}
		}
		s.sites[at] = site
		s.waker.Go(site.serve)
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
