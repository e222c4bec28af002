package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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

type key struct{ kind, name string }

func kindOf(object client.Object) string {
	if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
		return partial.Kind
	}
	return reflect.TypeOf(object).Elem().Name()
}

func keyOf(object client.Object) key { return key{kindOf(object), object.GetName()} }

// objects are those of one namespace. Each is replaced when it changes, and never edited.
type objects map[key]client.Object

func (o objects) get(name string, into client.Object, options ...client.GetOption) error {
	stored := o[key{kindOf(into), name}]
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

// change is a watch event.
type change struct {
	object client.Object
	gone   bool
}

// server is as much of an API server as the reconcilers rely on: versions, the status subresource,
// patches and finalizers.
type server struct {
	objects
	version int
	watch   func(change)
}

func encode(object client.Object) []byte {
	data, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	return data
}

// commit stores JSON as the next version of an object, and reads that back into it.
func (s *server) commit(object client.Object, data []byte) error {
	next := reflect.New(reflect.TypeOf(object).Elem()).Interface().(client.Object)
	if err := json.Unmarshal(data, next); err != nil {
		return err
	}
	if !reflect.DeepEqual(next, s.objects[keyOf(next)]) {
		s.version++
		next.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[keyOf(next)] = next
		gone := next.GetDeletionTimestamp() != nil && len(next.GetFinalizers()) == 0 && !onNode(next)
		if gone {
			defer delete(s.objects, keyOf(next))
		}
		s.watch(change{next, gone})
	}
	return s.get(next.GetName(), object)
}

func onNode(object client.Object) bool {
	current, ok := object.(*corev1.Pod)
	return ok && current.Spec.NodeName != "" && !pod.IsTerminal(current)
}

func (s *server) create(object client.Object) error {
	if s.objects[keyOf(object)] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kindOf(object)}, object.GetName())
	}
	object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	object.SetCreationTimestamp(metav1.Now())
	object.SetGeneration(1)
	return s.commit(object, encode(object))
}

// update serves status writes too: the reconcilers change nothing else in what they send.
func (s *server) update(object client.Object) error {
	if stored := s.objects[keyOf(object)]; stored == nil || stored.GetResourceVersion() != object.GetResourceVersion() {
		return apierrors.NewConflict(schema.GroupResource{Resource: kindOf(object)}, object.GetName(), errors.New("it has changed"))
	}
	return s.commit(object, encode(object))
}

func (s *server) patch(object client.Object, patch client.Patch) error {
	data, err := patch.Data(object)
	if _, partial := object.(*metav1.PartialObjectMetadata); partial && s.objects[keyOf(object)] != nil {
		object = s.objects[keyOf(object)].DeepCopyObject().(client.Object)
	}
	if err == nil {
		err = s.get(object.GetName(), object)
	}
	if err != nil {
		return err
	}
	if bytes.HasPrefix(data, []byte(`{"spec"`)) {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	if patch.Type() == types.MergePatchType {
		data, err = jsonpatch.MergePatch(encode(object), data)
	} else if operations, invalid := jsonpatch.DecodePatch(data); invalid != nil {
		return invalid
	} else {
		data, err = operations.Apply(encode(object))
	}
	if err != nil {
		return apierrors.NewInvalid(schema.GroupKind{Kind: kindOf(object)}, object.GetName(), nil)
	}
	return s.commit(object, data)
}

func (s *server) delete(object client.Object) error {
	if err := s.get(object.GetName(), object); err != nil || object.GetDeletionTimestamp() != nil {
		return err
	}
	object.SetDeletionTimestamp(new(metav1.Now()))
	return s.update(object)
}
