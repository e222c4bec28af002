package retention

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// GracePeriod is how long files stay after their owner was first found missing, when nothing shows that it was deleted.
// It is long, because that is also how files look while a cluster or a namespace is being restored.
const GracePeriod = 30 * 24 * time.Hour

// absence is the file in which a folder's sweeps keep what they have learnt about an owner that is gone.
type absence struct {
	Version int `json:"version"`
	// Deleted is true once there is evidence that the owner was deleted.
	Deleted bool `json:"deleted,omitempty"`
	// Since is when that evidence was found or, without it, when the owner was first found missing.
	Since time.Time `json:"since"`
	// Finished is when the run ended, according to its record.
	Finished time.Time `json:"finished,omitzero"`
	// MissingUsers says when each owner that has a hold in the folder was first found missing, without evidence.
	MissingUsers map[string]time.Time `json:"missingUsers,omitempty"`
}

func (a absence) equal(other absence) bool {
	mine, _ := json.Marshal(a)       // times and strings always encode
	theirs, _ := json.Marshal(other) // likewise
	return bytes.Equal(mine, theirs)
}

// readAbsence returns the zero value if the folder has no such file. A damaged one starts the grace period again.
func readAbsence(ctx context.Context, f folder) (absence, error) {
	found, err := read[absence](ctx, f.files, f.owner.AbsenceMarkerKey())
	switch {
	case protocol.IsNotFound(err) || errors.Is(err, errDamaged):
		return absence{}, nil
	case err == nil && found.Version != version:
		return absence{}, fmt.Errorf("%s has version %d, which this gateway does not know",
			f.owner.AbsenceMarkerKey(), found.Version)
	}
	return found, err
}

// ObserveDeletion takes the evidence of a watch that an owner, created at a time, has been deleted. It returns the
// namespace whose files can be swept for it, and false if the owner went with its namespace or its CRD. The files then
// get the grace period, since what was deleted wholesale by accident is restored from a backup.
func (k *Service) ObserveDeletion(
	ctx context.Context, owner keys.Owner, created time.Time,
) (namespaces.Identity, bool, error) {
	namespace, err := k.namespaces.Current(ctx, owner.Namespace)
	if err != nil && !protocol.IsNotFound(err) {
		return namespace, false, err
	}
	if !namespace.IsActive() || created.Before(namespace.Created) || !k.owners.HasCRDSince(owner.Kind, created) {
		return namespace, false, nil
	}
	k.deletions.Add(deletion{owner: owner, namespaceUID: namespace.UID}, nil)
	return namespace, true, nil
}

// deletion is an owner that a watch saw go from a namespace that stayed.
type deletion struct {
	owner        keys.Owner
	namespaceUID string
}

// wasDeleted reports whether there is evidence that a missing owner was deleted from the folder's namespace.
// Either a watch saw it go, or it has a record from this very namespace, which still exists, as does the CRD.
func (k *Service) wasDeleted(f folder, owner keys.Owner, record *Record) bool {
	if _, seen := k.deletions.Get(deletion{owner: owner, namespaceUID: f.namespace.UID}); seen {
		return true
	}
	if !f.exclusive || record == nil {
		return false
	}
	sameNamespace := f.namespace.IsActive() && record.NamespaceUID == f.namespace.UID
	return sameNamespace && k.owners.HasCRDSince(owner.Kind, record.Finished)
}

// recordOf returns the record of an owner, or nil.
func (k *Service) recordOf(ctx context.Context, owner keys.Owner) (*Record, error) {
	if k.History == nil || owner.Kind != protocol.OwnerKindRun {
		return nil, nil
	}
	return k.History.FindRecord(ctx, owner.UID)
}

// logsExpiry returns when the logs of a deleted owner go, and false if they never do. That is when its record expires,
// or would expire. It does not depend on finding the record, which a new or restored database may lack.
func (k *Service) logsExpiry(owner keys.Owner, gone absence) (time.Time, bool) {
	switch {
	case k.History == nil || owner.Kind != protocol.OwnerKindRun:
		return time.Time{}, true
	case k.History.Retention() == 0:
		return time.Time{}, false
	case gone.Finished.IsZero():
		return gone.Since.Add(k.History.Retention()), true
	}
	return gone.Finished.Add(k.History.Retention()), true
}
