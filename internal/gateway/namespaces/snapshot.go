package namespaces

import (
	"context"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// Snapshot asks the API server about each name only once. Use one for a single request or sweep that goes over the data
// of many namespaces. It is not safe for concurrent use.
type Snapshot struct {
	resolver *Resolver
	// current has the namespace that had each name when it was looked up, or the zero value if there was none.
	current map[string]Identity
}

// Snapshot returns an empty Snapshot.
func (r *Resolver) Snapshot() *Snapshot {
	return &Snapshot{resolver: r, current: map[string]Identity{}}
}

// DataOwner returns the namespace that owns the data stored under a name and a UID. If the data has been handed back,
// that is a newer namespace. The owner may not exist any more.
func (s *Snapshot) DataOwner(ctx context.Context, name, uid string) (Identity, error) {
	current, found := s.current[name]
	if !found {
		var err error
		current, err = s.resolver.Current(ctx, name)
		if protocol.IgnoreNotFound(err) != nil {
			return Identity{}, err
		}
		s.current[name] = current
	}
	ownerUID := s.resolver.Decisions().OwnerUID(name, uid)
	if uid == current.UID || ownerUID == current.UID {
		return current, nil
	}
	return s.resolver.DeletedIdentity(name, ownerUID), nil
}
