package resourceaction

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// fieldManager is the same for every run, so that an apply drops the fields that only an earlier one set.
const fieldManager = "windlass"

var patchTypes = map[v1alpha1.PatchType]types.PatchType{
	v1alpha1.PatchStrategic: types.StrategicMergePatchType, v1alpha1.PatchMerge: types.MergePatchType, v1alpha1.PatchJSON: types.JSONPatchType,
}

func (s *session) do(ctx context.Context) error {
	switch {
	case s.Action == v1alpha1.ActionDelete:
		return s.delete(ctx)
	case s.subject.Selector != "":
		return s.doSelected(ctx)
	}
	var (
		object *unstructured.Unstructured
		err    error
	)
	switch s.Action {
	case v1alpha1.ActionGet:
		object, err = s.client.Get(ctx, s.subject.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && s.SuccessCondition != nil {
			return s.awaitOne(ctx, nil)
		}
	case v1alpha1.ActionPatch:
		object, err = s.patch(ctx, s.subject.Name)
	default:
		object, err = s.write(ctx)
	}
	if err != nil {
		return err
	}
	s.subject.Name = object.GetName()
	if done, err := s.judge(object.Object); done || err != nil {
		return err
	}
	return s.awaitOne(ctx, object)
}

func (s *session) doSelected(ctx context.Context) error {
	items, err := s.selected(ctx)
	if err != nil {
		return err
	}
	if s.Action == v1alpha1.ActionPatch {
		for i, item := range items {
			if items[i], err = s.patch(ctx, item.GetName()); apierrors.IsNotFound(err) {
				items[i] = nil
			} else if err != nil {
				return err
			}
		}
		items = slices.DeleteFunc(items, func(item *unstructured.Unstructured) bool { return item == nil })
	}
	if done, err := s.judgeAll(items); done || err != nil {
		return err
	}
	return s.awaitAll(ctx, s.judgeAll)
}

func (s *session) selected(ctx context.Context) (items []*unstructured.Unstructured, _ error) {
	list, err := s.client.List(ctx, metav1.ListOptions{LabelSelector: s.subject.Selector})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		items = append(items, &list.Items[i])
	}
	fmt.Printf("%s selects %d of kind %s\n", s.subject.Selector, len(items), s.subject.Kind)
	return items, nil
}

// write creates or applies the manifest. As with kubectl, a misspelt field is refused.
func (s *session) write(ctx context.Context) (object *unstructured.Unstructured, err error) {
	object = &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(s.Manifest.Raw); err != nil {
		return nil, failed(v1alpha1.ReasonBadResponse, "resource.manifest: %v", err)
	}
	if s.Owned {
		if s.subject.Namespace != s.Namespace {
			return nil, errored(v1alpha1.ReasonInvalidSpec,
				"resource.owned: a %s can own only what is in its namespace, and this %s is not: delete it in finally instead", s.Owner.Kind, s.subject.Kind)
		}
		others := slices.DeleteFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == s.Owner.UID })
		object.SetOwnerReferences(append(others, s.Owner))
	}
	done := "created"
	if s.Action == v1alpha1.ActionCreate {
		object, err = s.client.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	} else {
		done = "applied"
		object, err = s.client.Apply(ctx, s.subject.Name, object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	}
	if err == nil {
		fmt.Println(s.subject.Kind, object.GetName(), done)
	}
	return object, err
}

func (s *session) patch(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	object, err := s.client.Patch(ctx, name, patchTypes[cmp.Or(s.PatchType, v1alpha1.PatchStrategic)], s.Manifest.Raw, options)
	// Only the server knows which kinds are custom.
	if apierrors.IsUnsupportedMediaType(err) && s.PatchType == "" {
		object, err = s.client.Patch(ctx, name, types.MergePatchType, s.Manifest.Raw, options)
	}
	if err == nil {
		fmt.Println(s.subject.Kind, name, "patched")
	}
	return object, err
}

// delete waits until the objects are gone, so that the next stage can use their names.
func (s *session) delete(ctx context.Context) error {
	doomed := []string{s.subject.Name}
	if s.subject.Selector != "" {
		items, err := s.selected(ctx)
		if err != nil {
			return err
		}
		doomed = nil
		for _, item := range items {
			doomed = append(doomed, item.GetName())
		}
	}
	lingering := map[types.UID]bool{}
	for _, name := range doomed {
		kept, err := s.remove(ctx, name)
		if err != nil {
			return err
		}
		if kept != nil {
			lingering[kept.UID] = true
		}
	}
	if len(lingering) == 0 {
		return nil
	}
	s.awaited = s.describe() + " to be gone, which a finalizer or a grace period delays"
	return s.awaitAll(ctx, func(items []*unstructured.Unstructured) (bool, error) {
		return !slices.ContainsFunc(items, func(item *unstructured.Unstructured) bool { return lingering[item.GetUID()] }), nil
	})
}
