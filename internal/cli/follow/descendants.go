package follow

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// family knows which objects descend from the subject. Labels cannot tell: the pods of a deleted
// run of the same name have the same ones.
type family struct {
	places map[types.UID]place
	// voices goes by the name of the Stage, which differs in each round and in each nested run.
	voices map[string]*voice
	// early holds, by owner, the latest event of each object that arrived before that owner.
	early map[types.UID][]event
}

// place is where an object stands in the subject.
type place struct {
	// path is the name to show, such as deploy#2/push.
	path string
	// stage is that of the object, or the nearest around it. It is nil for the outermost run.
	stage *voice
}

type member struct {
	event
	place
}

func newFamily(subject client.Object, name string) family {
	f := family{places: map[types.UID]place{}, voices: map[string]*voice{}, early: map[types.UID][]event{}}
	root := place{path: name}
	if stage, alone := subject.(*v1alpha1.Stage); alone {
		root = f.stageIn(place{}, name, subject.GetName())
		root.stage.stage = stage
	}
	f.places[subject.GetUID()] = root
	return f
}

// stageIn returns the place of a run's stage, whether or not the Stage of that name exists.
func (f family) stageIn(run place, stage, object string) place {
	name := path.Join(run.path, stage)
	if f.voices[object] == nil {
		f.voices[object] = &voice{subject: tag(name), around: run.stage, sought: map[string]bool{}}
	}
	return place{path: name, stage: f.voices[object]}
}

// admit returns the event if it is a descendant's, preceded by the events that were waiting for it.
func (f family) admit(e event) []member {
	owner := cmp.Or(metav1.GetControllerOf(e.object), podworkload.RemoteOwner(e.object))
	if owner == nil {
		return nil
	}
	uid, labels := e.object.GetUID(), e.object.GetLabels()
	at, known := f.places[owner.UID]
	if !known {
		others := slices.DeleteFunc(f.early[owner.UID], func(old event) bool { return old.object.GetUID() == uid })
		f.early[owner.UID] = append(others, e)
		return nil
	}
	if owner.Kind == v1alpha1.KindWorkflowRun {
		at = f.stageIn(at, cmp.Or(labels[v1alpha1.LabelStage], labels[v1alpha1.LabelSuperseded], e.object.GetName()), e.object.GetName())
		if stage, isStage := e.object.(*v1alpha1.Stage); isStage {
			at.stage.stage = stage
		}
	} else if index, err := strconv.Atoi(labels[v1alpha1.LabelItem]); err == nil {
		at.path = itemPath(at.path, index)
		// An item may be ahead of the status that tells its loop's length.
		at.stage.long = at.stage.long || index >= maxItemsTold
	}
	if _, leaf := e.object.(*corev1.Pod); !leaf {
		f.places[uid] = at
	}
	var members []member
	for _, waiting := range f.early[uid] {
		members = append(members, f.admit(waiting)...)
	}
	delete(f.early, uid)
	return append(members, member{event: e, place: at})
}
