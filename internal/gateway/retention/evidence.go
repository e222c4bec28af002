package retention

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/go-logr/logr"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// GracePeriod is how long files stay after their owner was first found missing, when there is no evidence that it was
// deleted. It is long because owners are also missing while a cluster or a namespace is being restored.
const GracePeriod = 30 * 24 * time.Hour

// absenceMarker is the JSON file in which sweeps save what they have learnt about an owner that is gone, so that the
// knowledge survives a restart of the gateway.
type absenceMarker struct {
	Version int `json:"version"`
	// Deleted is true once there is evidence that the owner was deleted.
	Deleted bool `json:"deleted,omitempty"`
	// Since is when that evidence was found. Without evidence, it is when the owner was first found missing.
	Since time.Time `json:"since"`
	// Finished is when the run ended, according to its record.
	Finished time.Time `json:"finished,omitzero"`
	// MissingUsers has the owners that have a hold in this folder and are missing without evidence of a deletion. The
	// value is when each was first found missing.
	MissingUsers map[string]time.Time `json:"missingUsers,omitempty"`
}

func (m absenceMarker) equal(other absenceMarker) bool {
	return m.Version == other.Version &&
		m.Deleted == other.Deleted &&
		m.Since.Equal(other.Since) &&
		m.Finished.Equal(other.Finished) &&
		maps.EqualFunc(m.MissingUsers, other.MissingUsers, time.Time.Equal)
}

// readAbsenceMarker returns the zero value if the folder has no marker or a damaged one. The grace period then starts
// again.
func readAbsenceMarker(ctx context.Context, folder openFolder) (absenceMarker, error) {
	key := folder.Owner.AbsenceMarkerKey()
	marker, err := readJSON[absenceMarker](ctx, folder.files, key)
	switch {
	case protocol.IsNotFound(err) || errors.Is(err, errDamaged):
		return absenceMarker{}, nil
	case err != nil:
		return absenceMarker{}, err
	case marker.Version != formatVersion:
		return absenceMarker{}, unknownVersionError(key, marker.Version)
	}
	return marker, nil
}

// deletion is an owner that the watch saw being deleted from a namespace that went on existing.
type deletion struct {
	owner        keys.Owner
	namespaceUID string
}

// ObserveDeletion tells the Service that a watch has seen an owner being deleted. createdAt is the owner's creation
// time. It returns the owner's namespace, and whether the deletion counts as evidence, so that the files can be swept.
//
// A deletion does not count if the owner went together with its namespace or its CRD. That may have been an accident,
// which a restore will undo, so the files get the grace period.
func (s *Service) ObserveDeletion(
	ctx context.Context, owner keys.Owner, createdAt time.Time,
) (namespace namespaces.Identity, isEvidence bool, err error) {
	namespace, err = s.namespaces.Current(ctx, owner.Namespace)
	if protocol.IgnoreNotFound(err) != nil {
		return namespace, false, err
	}
	log := logr.FromContextOrDiscard(ctx).V(2).WithValues("folder", owner.Folder())
	if !namespace.IsActive() || createdAt.Before(namespace.Created) {
		log.Info("The owner was deleted with its namespace, so its files get the grace period")
		return namespace, false, nil
	}
	if !s.owners.HasCRDSince(owner.Kind, createdAt) {
		log.Info("The owner was deleted with its CRD, so its files get the grace period")
		return namespace, false, nil
	}
	log.Info("The owner was deleted, so its files can be swept")
	s.seenDeletions.Add(deletion{owner: owner, namespaceUID: namespace.UID}, nil)
	return namespace, true, nil
}

// hasDeletionEvidence reports whether a missing owner is known to have been deleted from the folder's namespace.
// The record is the owner's, and may be nil.
func (s *Service) hasDeletionEvidence(folder openFolder, owner keys.Owner, record *Record) bool {
	if _, wasSeen := s.seenDeletions.Get(deletion{owner: owner, namespaceUID: folder.namespace.UID}); wasSeen {
		return true
	}
	if !folder.isExclusive || record == nil {
		return false
	}
	// The record shows that the run existed in this very namespace. If the namespace and the CRD have both been there
	// ever since, the run can only be missing because it was deleted.
	isSameNamespace := folder.namespace.IsActive() && record.NamespaceUID == folder.namespace.UID
	return isSameNamespace && s.owners.HasCRDSince(owner.Kind, record.Finished)
}

// isKeptInHistory reports whether history records owners of this kind.
func (s *Service) isKeptInHistory(owner keys.Owner) bool {
	return s.History != nil && owner.Kind == protocol.OwnerKindRun
}

// findRecord returns the record of an owner, or nil if it has none.
func (s *Service) findRecord(ctx context.Context, owner keys.Owner) (*Record, error) {
	if !s.isKeptInHistory(owner) {
		return nil, nil
	}
	return s.History.FindRecord(ctx, owner.UID)
}
