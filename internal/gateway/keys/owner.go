package keys

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"strings"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// Owner is the object that owns stored files: a top-level run, or a standalone Stage.
type Owner struct {
	Namespace string
	// Kind is protocol.OwnerKindRun or protocol.OwnerKindStage.
	Kind string
	Name string
	UID  string
}

// ParseOwner parses an owner that is written KIND/NAME/UID. Its error has the status 400.
func ParseOwner(namespace, text string) (Owner, error) {
	segments := append([]string{namespace}, strings.Split(text, "/")...)
	if len(segments) != 4 || !matchesPrefix(forms[Blob], segments) {
		return Owner{}, protocol.Errorf(http.StatusBadRequest,
			"an owner is NAMESPACE/runs/NAME/UID or NAMESPACE/stages/NAME/UID, which %.200q is not", namespace+"/"+text)
	}
	return ownerFromSegments(segments), nil
}

func ownerFromSegments(segments []string) Owner {
	return Owner{Namespace: segments[0], Kind: segments[1], Name: segments[2], UID: segments[3]}
}

// String returns KIND/NAME/UID.
func (o Owner) String() string { return o.Kind + "/" + o.Name + "/" + o.UID }

// Folder returns the folder of all the files that are deleted with the owner.
func (o Owner) Folder() string { return o.Namespace + "/" + o.String() + "/" }

// NewKey returns a random key for a new blob. If retain is true, the key is outside the owner's folder, so that the
// blob outlives the owner.
func (o Owner) NewKey(writer string, retain bool) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // crypto/rand.Read never fails.
	return o.WriterFolder(writer, retain) + hex.EncodeToString(random[:])
}

// WriterFolder returns the folder of the keys that NewKey returns.
func (o Owner) WriterFolder(writer string, retain bool) string {
	if retain {
		o.Kind = retainedFolder
	}
	return o.Folder() + writer + "/"
}

// LogFolder returns the folder of a pod's archived logs.
func (o Owner) LogFolder(pod string) string { return o.Folder() + logsFolder + "/" + pod + "/" }

// LogKey returns the key of a container's archived log.
func (o Owner) LogKey(pod, container string) string {
	return o.LogFolder(pod) + container + logExtension
}

// CheckpointKey returns the key of one of the owner's checkpoints.
func (o Owner) CheckpointKey(name string) string { return o.Folder() + checkpointsFolder + "/" + name }

// HoldsFolder returns the folder of the holds on the owner's blobs.
func (o Owner) HoldsFolder() string { return o.Folder() + holdsFolder + "/" }

// HoldKey returns the key of one hold on the owner's blobs.
func (o Owner) HoldKey(digest string) string { return o.HoldsFolder() + digest }

// AbsenceMarkerKey returns the key of the owner's AbsenceMarker.
func (o Owner) AbsenceMarkerKey() string { return o.Folder() + absenceMarkerFile }
