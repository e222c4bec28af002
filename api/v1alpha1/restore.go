package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// AnnotationStartedAs holds NAME/UID of the object on which work was started.
	// A backup tool creates an object again with its annotations but with a new UID and no status.
	// This annotation is then the only evidence that the work must not be done again.
	//
	// A child, which is a Stage, a TaskSet or a nested run that the manager creates for another object, has the
	// annotation from its creation. Its UID is not known then, so the value is only NAME/.
	AnnotationStartedAs = "windlass.dev/started-as"

	// AnnotationStartedWith holds, as JSON, the `scheduledAt` and the `params` that a run started with but that are
	// not in its spec. With them, a restored run can be resubmitted even if history has no record of it.
	AnnotationStartedWith = "windlass.dev/started-with"

	// LabelRestored marks a step's pod that was created again from a backup. It is never scheduled.
	LabelRestored = "windlass.dev/restored"

	// LabelExcludeFromBackup makes Velero leave an object out of its backups, if its value is "true".
	LabelExcludeFromBackup = "velero.io/exclude-from-backup"
)

// UnknownUID is written to AnnotationStartedAs of a restored child, whose UID before the backup is not known.
const UnknownUID types.UID = "unknown"

// ReasonRestored is the reason of a run, a Stage or a TaskSet that was restored from a backup after it had started.
const ReasonRestored = "Restored"

// StartedAs returns the UID in an object's AnnotationStartedAs, and whether it has that annotation.
// The UID is empty for a child. An annotation that was copied from an object of another name does not count.
func StartedAs(object metav1.Object) (types.UID, bool) {
	name, uid, found := strings.Cut(object.GetAnnotations()[AnnotationStartedAs], "/")
	if !found || name != object.GetName() {
		return "", false
	}
	return types.UID(uid), true
}

// MarkChildAsStarted sets AnnotationStartedAs on a child that is about to be created.
func MarkChildAsStarted(child metav1.Object) {
	annotations := child.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[AnnotationStartedAs] = child.GetName() + "/"
	child.SetAnnotations(annotations)
}

// OriginalUID returns the UID under which the object's work was started, and under which its files are stored.
// It differs from the object's own UID only after a restore. A copy under another name has its own UID.
func OriginalUID(object metav1.Object) types.UID {
	if uid, _ := StartedAs(object); uid != "" {
		return uid
	}
	return object.GetUID()
}

// IsRestored reports whether the object was created again, under the same name, after its work had started.
func IsRestored(object metav1.Object) bool {
	return OriginalUID(object) != object.GetUID()
}
