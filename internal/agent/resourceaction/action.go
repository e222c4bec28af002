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
	"k8s.io/apimachinery/pkg/util/sets"

	"windlass.dev/windlass/api/v1alpha1"
)

// Errors from the API server are returned unwrapped here, because stateForError quotes them in the stage's message.

// fieldManager is the same for every run, so that an apply removes the fields that only an earlier run set.
const fieldManager = "windlass"

var patchTypes = map[v1alpha1.PatchType]types.PatchType{
	v1alpha1.PatchStrategic: types.StrategicMergePatchType,
	v1alpha1.PatchMerge:     types.MergePatchType,
	v1alpha1.PatchJSON:      types.JSONPatchType,
}

// execute does the job's action, and waits until its conditions are met.
func (a *action) execute(ctx context.Context) error {
	switch {
	case a.job.Action == v1alpha1.ActionDelete:
		return a.delete(ctx)
	case a.target.Selector != "":
		return a.executeOnSelected(ctx)
	default:
		return a.executeOnOne(ctx)
	}
}

// executeOnOne gets, patches, creates or applies a single object.
func (a *action) executeOnOne(ctx context.Context) error {
	var object *unstructured.Unstructured
	var err error
	switch a.job.Action {
	case v1alpha1.ActionGet:
		object, err = a.target.client.Get(ctx, a.target.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && a.job.SuccessCondition != nil {
			return a.waitForObject(ctx, nil)
		}
	case v1alpha1.ActionPatch:
		object, err = a.patch(ctx, a.target.Name)
	default:
		object, err = a.createOrApply(ctx)
	}
	if err != nil {
		return err
	}
	a.target.Name = object.GetName() // The server may have generated it.
	if done, err := a.checkConditions(object.Object); done || err != nil {
		return err
	}
	return a.waitForObject(ctx, object)
}

// executeOnSelected gets or patches all objects that match the selector.
func (a *action) executeOnSelected(ctx context.Context) error {
	objects, err := a.target.listSelected(ctx)
	if err != nil {
		return err
	}
	if a.job.Action == v1alpha1.ActionPatch {
		objects, err = a.patchAll(ctx, objects)
		if err != nil {
			return err
		}
	}
	if done, err := a.checkConditionsOnList(objects); done || err != nil {
		return err
	}
	return a.waitForList(ctx, a.checkConditionsOnList)
}

// createOrApply writes the manifest. As with kubectl, the API server refuses a misspelt field.
func (a *action) createOrApply(ctx context.Context) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(a.job.Manifest.Raw); err != nil {
		return nil, failedf(v1alpha1.ReasonBadResponse, "resource.manifest: %v", err)
	}
	if a.job.Owned {
		if err := a.addOwner(object); err != nil {
			return nil, err
		}
	}
	var err error
	outcome := "created"
	if a.job.Action == v1alpha1.ActionCreate {
		options := metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
		object, err = a.target.client.Create(ctx, object, options)
	} else {
		outcome = "applied"
		options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
		object, err = a.target.client.Apply(ctx, a.target.Name, object, options)
	}
	if err != nil {
		return nil, err
	}
	fmt.Println(a.target.Kind, object.GetName(), outcome)
	return object, nil
}

// addOwner makes the job's owner, which is the run or a standalone Stage, an owner of the object.
func (a *action) addOwner(object *unstructured.Unstructured) error {
	owner := a.job.Owner
	if a.target.Namespace != a.job.Namespace {
		return erroredf(v1alpha1.ReasonInvalidSpec,
			"resource.owned: a %s can own only what is in its namespace, and this %s is not: "+
				"delete it in finally instead", owner.Kind, a.target.Kind)
	}
	isSameOwner := func(other metav1.OwnerReference) bool { return other.UID == owner.UID }
	object.SetOwnerReferences(append(slices.DeleteFunc(object.GetOwnerReferences(), isSameOwner), owner))
	return nil
}

// patchAll patches each object, and returns the patched versions. It skips objects that were deleted in the meantime.
func (a *action) patchAll(ctx context.Context, objects objectList) (objectList, error) {
	var patchedObjects objectList
	for _, object := range objects {
		patched, err := a.patch(ctx, object.GetName())
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		patchedObjects = append(patchedObjects, patched)
	}
	return patchedObjects, nil
}

func (a *action) patch(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	patchType := patchTypes[cmp.Or(a.job.PatchType, v1alpha1.PatchStrategic)]
	object, err := a.target.client.Patch(ctx, name, patchType, a.job.Manifest.Raw, options)
	// For a custom kind, the default is a merge patch. Only the server knows which kinds are custom.
	if apierrors.IsUnsupportedMediaType(err) && a.job.PatchType == "" {
		object, err = a.target.client.Patch(ctx, name, types.MergePatchType, a.job.Manifest.Raw, options)
	}
	if err != nil {
		return nil, err
	}
	fmt.Println(a.target.Kind, name, "patched")
	return object, nil
}

// delete deletes the target's objects, and waits until they are gone, so that the next stage can reuse their names.
func (a *action) delete(ctx context.Context) error {
	objectNames, err := a.target.listNames(ctx)
	if err != nil {
		return err
	}
	terminating := sets.New[types.UID]()
	for _, name := range objectNames {
		remaining, err := a.target.deleteObject(ctx, name)
		if err != nil {
			return err
		}
		if remaining != nil {
			terminating.Insert(remaining.UID)
		}
	}
	if len(terminating) == 0 {
		return nil
	}
	a.waitingFor = a.target.describe() + " to be gone, which a finalizer or a grace period delays"
	isTerminating := func(object *unstructured.Unstructured) bool { return terminating.Has(object.GetUID()) }
	return a.waitForList(ctx, func(objects objectList) (bool, error) {
		return !slices.ContainsFunc(objects, isTerminating), nil
	})
}
