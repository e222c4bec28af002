package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationStartedAs holds NAME/UID of the object on which work was started.
// A backup tool creates an object again with its annotations but with a new UID and no status.
// This annotation is then the only evidence that the work must not be done again.
const AnnotationStartedAs = "windlass.dev/started-as"

// ReasonRestored is the reason of a run, a Stage or a TaskSet that was restored from a backup after it had started.
const ReasonRestored = "Restored"

// OriginalUID returns the UID under which the object's work was started, and under which its files are stored.
// It differs from the object's own UID only after a restore. A copy under another name has its own UID.
func OriginalUID(object metav1.Object) types.UID {
	name, uid, found := strings.Cut(object.GetAnnotations()[AnnotationStartedAs], "/")
	if !found || uid == "" || name != object.GetName() {
		return object.GetUID()
	}
	return types.UID(uid)
}

// Restored reports whether the object was created again, under the same name, after its work had started.
func Restored(object metav1.Object) bool {
	return OriginalUID(object) != object.GetUID()
}
