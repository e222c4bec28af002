package namespaces

import (
	"context"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// Snapshot looks up each name once. It is for one request or one sweep, and for one goroutine.
type Snapshot struct {
	directory *Resolver
	current   map[string]Identity
}

// Snapshot returns a Snapshot that knows no name yet.
func (d *Resolver) Snapshot() *Snapshot {
	return &Snapshot{directory: d, current: map[string]Identity{}}
}

// DataOwner returns the namespace that has the data which is stored under a name and a UID.
func (s *Snapshot) DataOwner(ctx context.Context, name, uid string) (Identity, error) {
	current, known := s.current[name]
	if !known {
		var err error
		current, err = s.directory.Current(ctx, name)
		if err != nil && !protocol.IsNotFound(err) {
			return Identity{}, err
		}
		s.current[name] = current
	}
	holder := s.directory.Decisions().OwnerUID(name, uid)
	if uid == current.UID || holder == current.UID {
		return current, nil
	}
	return s.directory.DeletedIdentity(name, holder), nil
}
