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

// Version 0.1.0 stored files at paths without a namespace UID. These legacy files are not moved, because that would
// mean copying a whole bucket. Instead, they belong to the namespace that had their name when the gateway first saw
// them, unless they are older than that namespace.

// legacyOwner is the content of the file at keys.LegacyOwnerPath. It says that the legacy files of a name which were
// written at or after Created belong to the namespace with this UID.
type legacyOwner struct {
	UID     string    `json:"uid"`
	Created time.Time `json:"created"`

	// isSaved is true if the file was read from the backend, or if writing it has been tried.
	isSaved bool
}

// legacyOwners finds the owners of the legacy files in one backend. It is not safe for concurrent use.
type legacyOwners struct {
	repo    *Repository
	backend store.Backend
	byName  map[string]*legacyOwner
}

func (r *Repository) newLegacyOwners(backend store.Backend) *legacyOwners {
	return &legacyOwners{repo: r, backend: backend, byName: map[string]*legacyOwner{}}
}

// ownerUID returns the UID of the namespace that owns a legacy file, given the namespace's name and the time at which
// the file was written. It returns keys.UnknownNamespace if the file is from an earlier namespace.
func (l *legacyOwners) ownerUID(ctx context.Context, namespace string, modified time.Time) (string, error) {
	owner := l.byName[namespace]
	if owner == nil {
		var err error
		owner, err = l.load(ctx, namespace)
		if err != nil {
			return "", err
		}
		l.byName[namespace] = owner
	}
	if owner.UID == "" || modified.Before(owner.Created) {
		return keys.UnknownNamespace, nil
	}
	if !owner.isSaved {
		owner.isSaved = true
		l.save(ctx, namespace, owner)
	}
	return owner.UID, nil
}

// load returns the saved owner, or else the namespace that has the name now. The UID is empty if there is neither.
func (l *legacyOwners) load(ctx context.Context, namespace string) (*legacyOwner, error) {
	content, _, err := l.backend.Open(ctx, keys.LegacyOwnerPath(namespace), 0)
	if protocol.IsNotFound(err) {
		current, err := l.repo.set.namespaces.Current(ctx, namespace)
		if protocol.IgnoreNotFound(err) != nil {
			return nil, err
		}
		return &legacyOwner{UID: current.UID, Created: current.Created}, nil
	}
	if err != nil {
		return nil, err
	}
	defer content.Close()
	owner := &legacyOwner{isSaved: true}
	if err := json.NewDecoder(content).Decode(owner); err != nil {
		return nil, fmt.Errorf("reading %s: %w", keys.LegacyOwnerPath(namespace), err)
	}
	return owner, nil
}

// save writes the owner to the backend, so that the files can still be attributed to it after it has been deleted.
// A failure is only logged, because a full repository must still be readable and sweepable. The next sweep tries again.
func (l *legacyOwners) save(ctx context.Context, namespace string, owner *legacyOwner) {
	data, err := json.Marshal(owner)
	if err == nil {
		_, err = l.backend.Put(ctx, keys.LegacyOwnerPath(namespace), bytes.NewReader(data), store.ManagerUploader)
	}
	if err != nil {
		l.repo.set.log.Error(err, "The owner of an earlier version's files could not be saved",
			"repository", l.repo.Name, "namespace", namespace)
	}
}
