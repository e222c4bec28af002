// Package namespaces tells apart the namespaces that have had one name. The gateway stores everything under a
// namespace's UID, so a namespace that is made again starts empty, unless an administrator hands the earlier data back.
package namespaces

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	lookupTimeout = 30 * time.Second
	// A Directory remembers so many names, and for each so many of the namespaces that have had it.
	rememberedNames, rememberedPerName = 4096, 4
)

// Identity is one of the namespaces that have had a name.
type Identity struct {
	Name, UID string
	// Inherited has the UIDs of the earlier namespaces whose data has been handed back to this one.
	Inherited []string
	// Exists is true if the cluster has the namespace. Only then are Created and Terminating known.
	Exists      bool
	Created     time.Time
	Terminating bool
}

// UIDs returns the UIDs under which the namespace's data is stored, its own first.
func (i Identity) UIDs() []string { return append([]string{i.UID}, i.Inherited...) }

// IsActive reports whether the namespace exists and is not being deleted.
func (i Identity) IsActive() bool { return i.Exists && !i.Terminating }

// Resolver looks up namespaces.
type Resolver struct {
	cluster client.Reader
	served  string

	decisions atomic.Pointer[protocol.StorageDecisions]

	// mutex makes the reading and the replacing of an entry of seen one step.
	mutex sync.Mutex
	// seen maps a name to the identities that it was found to have, the oldest first.
	seen *lru.Cache
}

// NewResolver returns a directory of all namespaces, or only of served if that is not empty.
func NewResolver(cluster client.Reader, served string) *Resolver {
	directory := &Resolver{cluster: cluster, served: served, seen: lru.New(rememberedNames)}
	directory.SetDecisions(nil)
	return directory
}

// SetDecisions replaces the administrator's decisions.
func (d *Resolver) SetDecisions(decisions protocol.StorageDecisions) { d.decisions.Store(&decisions) }

// Decisions returns the administrator's decisions. The caller must not change them.
func (d *Resolver) Decisions() protocol.StorageDecisions { return *d.decisions.Load() }

// WatchNamespace returns the only namespace that the gateway serves, or nothing if it serves all.
func (d *Resolver) WatchNamespace() string { return d.served }

// Serves reports whether the gateway serves the namespaces of a name.
func (d *Resolver) Serves(name string) bool { return d.served == "" || d.served == name }

// Current returns the namespace that has a name at this moment, or an error with the status 404.
// It always asks the API server, because a cached answer could show one team's data to the next.
func (d *Resolver) Current(ctx context.Context, name string) (Identity, error) {
	if !d.Serves(name) {
		return Identity{}, protocol.Errorf(http.StatusNotFound, "this installation serves only namespace %s", d.served)
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var namespace corev1.Namespace
	err := d.cluster.Get(ctx, client.ObjectKey{Name: name}, &namespace)
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return Identity{}, protocol.Errorf(http.StatusNotFound, "there is no namespace %.63s", name)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("asking the API server for namespace %.63s: %w", name, err)
	}
	identity := d.DeletedIdentity(name, string(namespace.UID))
	identity.Exists = true
	identity.Created = namespace.CreationTimestamp.Time
	identity.Terminating = namespace.DeletionTimestamp != nil
	d.remember(identity)
	return identity, nil
}

// DeletedIdentity returns the identity of a namespace that the cluster does not have.
func (d *Resolver) DeletedIdentity(name, uid string) Identity {
	return Identity{Name: name, UID: uid, Inherited: d.Decisions().InheritedUIDs(name, uid)}
}

// ForObject returns the namespace in which an object was created. Both may have been deleted since. If the gateway never saw
// that namespace, the UID is layout.UnknownNamespace.
func (d *Resolver) ForObject(ctx context.Context, object client.Object) (Identity, error) {
	name, created := object.GetNamespace(), object.GetCreationTimestamp().Time
	current, err := d.Current(ctx, name)
	if err != nil && !protocol.IsNotFound(err) {
		return Identity{}, err
	}
	if current.Exists {
		if !created.Before(current.Created) {
			return current, nil
		}
		// The object only seems older if the clocks of two API servers differ.
		exists, err := d.stillExists(ctx, object)
		if exists || err != nil {
			return current, err
		}
	}
	for _, earlier := range slices.Backward(d.remembered(name)) {
		if !created.Before(earlier.Created) {
			return d.DeletedIdentity(name, earlier.UID), nil
		}
	}
	return d.DeletedIdentity(name, keys.UnknownNamespace), nil
}

func (d *Resolver) stillExists(ctx context.Context, object client.Object) (bool, error) {
	found := object.DeepCopyObject().(client.Object)
	err := d.cluster.Get(ctx, client.ObjectKeyFromObject(object), found)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("asking the API server for %s: %w", client.ObjectKeyFromObject(object), err)
	}
	return err == nil && found.GetUID() == object.GetUID(), nil
}

func (d *Resolver) remembered(name string) []Identity {
	entry, _ := d.seen.Get(name)
	identities, _ := entry.([]Identity)
	return identities
}

func (d *Resolver) remember(identity Identity) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	known := d.remembered(identity.Name)
	if slices.ContainsFunc(known, func(other Identity) bool { return other.UID == identity.UID }) {
		return
	}
	known = slices.Concat(known, []Identity{identity})
	d.seen.Add(identity.Name, known[max(0, len(known)-rememberedPerName):])
}
