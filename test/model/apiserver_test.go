package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/workload/pod"
)

const kindPod = "Pod"

// objectKey identifies an object. All objects are in one namespace.
type objectKey struct{ kind, name string }

func kindOf(object client.Object) string {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		return partial.Kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

func keyOf(object client.Object) objectKey { return objectKey{kindOf(object), object.GetName()} }

// objectStore holds the objects of the API server or of the cache. The two share pointers, so an object is replaced
// when it changes, and is never edited in place.
type objectStore map[objectKey]client.Object

// get copies a stored object into another. For a metadata-only read, it fills in only the resource version.
func (o objectStore) get(name string, into client.Object, options ...client.GetOption) error {
	stored := o[objectKey{kindOf(into), name}]
	if stored == nil {
		return apierrors.NewNotFound(schema.GroupResource{Resource: kindOf(into)}, name)
	}
	if _, partial := into.(*metav1.PartialObjectMetadata); partial {
		into.SetResourceVersion(stored.GetResourceVersion())
		return nil
	}
	if (&client.GetOptions{}).ApplyOptions(options).UnsafeDisableDeepCopy == nil {
		stored = stored.DeepCopyObject().(client.Object)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(stored).Elem())
	return nil
}

// ofKind returns the objects of a kind, sorted by name.
func (o objectStore) ofKind(kind string) (objects []client.Object) {
	for key, object := range o {
		if key.kind == kind {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects
}

// watchEvent says that an object was created, updated or deleted.
type watchEvent struct {
	object  client.Object
	deleted bool
}

// apiServer simulates the parts of an API server that the reconcilers rely on: resource versions, status updates,
// patches and finalizers.
type apiServer struct {
	objects objectStore
	// version is the latest resource version. The checks also use it as a logical clock.
	version  int
	onChange func(watchEvent)
}

func mustMarshal(object client.Object) []byte {
	data, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	return data
}

// commit stores JSON as the next version of an object, and reads the result back into the object. As on a real API
// server, a write that changes nothing makes no new version and no event.
func (s *apiServer) commit(object client.Object, data []byte) error {
	next := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	if err := json.Unmarshal(data, next); err != nil {
		return err
	}
	key := keyOf(next)
	if !reflect.DeepEqual(next, s.objects[key]) {
		s.version++
		next.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[key] = next
		deleted := next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 && !isRunningPod(next)
		if deleted {
			defer delete(s.objects, key) // after the last version has been read back
		}
		s.onChange(watchEvent{object: next, deleted: deleted})
	}
	return s.objects.get(key.name, object)
}

// isRunningPod reports whether an object is a pod that is still on its node. Deleting such a pod waits for the kubelet.
func isRunningPod(object client.Object) bool {
	current, ok := object.(*corev1.Pod)
	return ok && current.Spec.NodeName != "" && !pod.IsTerminal(current)
}

func (s *apiServer) create(object client.Object) error {
	if s.objects[keyOf(object)] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kindOf(object)}, object.GetName())
	}
	object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	object.SetCreationTimestamp(metav1.Now())
	object.SetGeneration(1)
	return s.commit(object, mustMarshal(object))
}

// update replaces the whole object. It also serves status updates, since the reconcilers change nothing but the status
// in the objects that they send.
func (s *apiServer) update(object client.Object) error {
	stored := s.objects[keyOf(object)]
	if stored == nil || stored.GetResourceVersion() != object.GetResourceVersion() {
		resource := schema.GroupResource{Resource: kindOf(object)}
		return apierrors.NewConflict(resource, object.GetName(), errors.New("it has changed"))
	}
	return s.commit(object, mustMarshal(object))
}

// patch applies a merge patch or a JSON patch to the stored object.
func (s *apiServer) patch(object client.Object, patch client.Patch) error {
	patchData, err := patch.Data(object)
	if err != nil {
		return err
	}
	// The patch applies to the whole object, even if the caller has only its metadata.
	stored := s.objects[keyOf(object)]
	if _, partial := object.(*metav1.PartialObjectMetadata); partial && stored != nil {
		object = stored.DeepCopyObject().(client.Object)
	}
	if err := s.objects.get(object.GetName(), object); err != nil {
		return err
	}
	if bytes.HasPrefix(patchData, []byte(`{"spec"`)) {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	var patched []byte
	if patch.Type() == types.MergePatchType {
		patched, err = jsonpatch.MergePatch(mustMarshal(object), patchData)
	} else {
		operations, decodeErr := jsonpatch.DecodePatch(patchData)
		if decodeErr != nil {
			return decodeErr
		}
		patched, err = operations.Apply(mustMarshal(object))
	}
	if err != nil {
		// A real API server answers like this when a `test` operation fails.
		return apierrors.NewInvalid(schema.GroupKind{Kind: kindOf(object)}, object.GetName(), nil)
	}
	return s.commit(object, patched)
}

// delete marks an object as being deleted. commit removes it once nothing holds it.
func (s *apiServer) delete(object client.Object) error {
	if err := s.objects.get(object.GetName(), object); err != nil {
		return err
	}
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	object.SetDeletionTimestamp(new(metav1.Now()))
	return s.update(object)
}
