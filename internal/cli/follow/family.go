package follow

import (
	"cmp"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// family knows which objects descend from the subject. Labels cannot tell: the pods of a deleted
// run of the same name have the same ones.
type family struct {
	// names holds the name to show for each descendant, and for the subject.
	names map[types.UID]string
	// early holds, by owner, the events that arrived before any of that owner's.
	early map[types.UID][]event
}

type member struct {
	event
	name string
}

func newFamily(subject client.Object, name string) family {
	return family{names: map[types.UID]string{subject.GetUID(): name}, early: map[types.UID][]event{}}
}

// admit returns the event if it is a descendant's, preceded by the events that were waiting for it.
func (f family) admit(e event) []member {
	owner := metav1.GetControllerOf(e.object)
	if owner == nil {
		return nil
	}
	name, known := f.names[owner.UID]
	if !known {
		f.early[owner.UID] = append(f.early[owner.UID], e)
		return nil
	}
	if owner.Kind == v1alpha1.KindWorkflowRun {
		name = path.Join(name, cmp.Or(e.object.GetLabels()[v1alpha1.LabelStage], e.object.GetName()))
	}
	uid := e.object.GetUID()
	f.names[uid] = name
	var members []member
	for _, waiting := range f.early[uid] {
		members = append(members, f.admit(waiting)...)
	}
	delete(f.early, uid)
	return append(members, member{event: e, name: name})
}
