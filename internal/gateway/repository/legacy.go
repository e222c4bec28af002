package repository

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// legacyOwner says that the files which version 0.1.0 stored for a name from a time on belong to one namespace.
type legacyOwner struct {
	UID     string    `json:"uid"`
	Created time.Time `json:"created"`

	saved bool
}

// legacyOwners finds the namespaces of the files whose paths have no UID, in one site. Such a file belongs to the
// namespace that had its name at the upgrade, unless the file is older than that namespace. The files are not moved,
// since that would mean copying a whole bucket. It is for one goroutine.
type legacyOwners struct {
	repository *Repository
	backend    store.Backend
	known      map[string]*legacyOwner
}

func (r *Repository) legacyOwners(backend store.Backend) *legacyOwners {
	return &legacyOwners{repository: r, backend: backend, known: map[string]*legacyOwner{}}
}

// of returns the UID of the namespace that owns a file, given the namespace's name and when the file was written.
func (l *legacyOwners) of(ctx context.Context, namespace string, modified time.Time) (string, error) {
	if l.known[namespace] == nil {
		owner, err := l.find(ctx, namespace)
		if err != nil {
			return "", err
		}
		l.known[namespace] = owner
	}
	owner := l.known[namespace]
	if owner.UID == "" || modified.Before(owner.Created) {
		return keys.UnknownNamespace, nil
	}
	if !owner.saved {
		owner.saved = true
		l.save(ctx, namespace, owner)
	}
	return owner.UID, nil
}

// find returns the saved owner, or else the namespace that has the name now. The UID is empty if there is neither.
func (l *legacyOwners) find(ctx context.Context, namespace string) (*legacyOwner, error) {
	content, _, err := l.backend.Open(ctx, keys.LegacyOwnerPath(namespace), 0)
	if protocol.IsNotFound(err) {
		current, err := l.repository.set.namespaces.Current(ctx, namespace)
		if err != nil && !protocol.IsNotFound(err) {
			return nil, err
		}
		return &legacyOwner{UID: current.UID, Created: current.Created}, nil
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	owner := &legacyOwner{saved: true}
	if err := json.NewDecoder(content).Decode(owner); err != nil {
		return nil, fmt.Errorf("reading %s: %w", keys.LegacyOwnerPath(namespace), err)
	}
	return owner, nil
}

// save lets the files be told from those of a still earlier namespace once their own is gone. A failure is only logged,
// so that a full repository can still be read and swept. The next sweep tries again.
func (l *legacyOwners) save(ctx context.Context, namespace string, owner *legacyOwner) {
	data, err := json.Marshal(owner)
	if err == nil {
		_, err = l.backend.Put(ctx, keys.LegacyOwnerPath(namespace), bytes.NewReader(data), store.ManagerUploader)
	}
	if err != nil {
		l.repository.set.log.Error(err, "The owner of an earlier version's files could not be saved",
			"repository", l.repository.Name, "namespace", namespace)
	}
}
