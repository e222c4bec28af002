package podpatch

import (
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/strictjson"
)

const (
	// ReservedDir is the folder under which Windlass mounts what it adds to a container.
	ReservedDir = "/.windlass"
	// ReservedPrefix starts the name of each container and volume that Windlass adds.
	ReservedPrefix = "windlass-"

	removesMainMessage = "that would remove the stage's container, " + v1alpha1.MainContainer +
		": patch its fields one by one"
	runsOnceMessage = "an attempt runs once: use the stage's retry"
)

// IsReservedPath reports whether a path is ReservedDir, or is inside it.
func IsReservedPath(filePath string) bool {
	return strings.HasPrefix(path.Clean(filePath)+"/", ReservedDir+"/")
}

// validator collects the errors in one patch.
type validator struct {
	errs field.ErrorList
	// rendered is false at admission, when a string may still hold expressions.
	rendered bool
}

// validate returns an error for each part of a patch that cannot be merged, or that would break one of the engine's
// guarantees, such as that an attempt runs only once.
func validate(patch strictjson.Tree, at *field.Path, rendered bool) field.ErrorList {
	v := validator{rendered: rendered}
	v.forbidKeys(patch, at, removesMainMessage, patchDirective, retainKeysDirective)
	v.forbidKeys(patch, at, "a pod that this stops could pass for a success: use the stage's timeout",
		"activeDeadlineSeconds")
	v.forbidKeys(patch, at, "they can only be added to a pod that exists", "ephemeralContainers")
	v.checkRestartPolicy(patch, at)
	if value, isSet := patch["containers"]; isSet && value == nil {
		v.forbid(at.Child("containers"), removesMainMessage)
	}
	for containerPath, container := range listEntries(patch, "containers", at) {
		v.checkContainer(container, containerPath)
		if container["name"] == v1alpha1.MainContainer {
			v.forbidKeys(container, containerPath, removesMainMessage, patchDirective, retainKeysDirective)
			v.forbidKeys(container, containerPath, runsOnceMessage, "restartPolicyRules")
			v.checkRestartPolicy(container, containerPath)
		} else if container[patchDirective] == actionReplace { // In any entry, this replaces the whole list.
			v.forbid(containerPath.Child(patchDirective), removesMainMessage)
		}
	}
	for containerPath, container := range listEntries(patch, "initContainers", at) {
		v.checkContainer(container, containerPath)
		if container["name"] == v1alpha1.MainContainer {
			v.forbid(containerPath.Child("name"), "that is the name of the stage's container: choose another")
		}
	}
	for volumePath, volume := range listEntries(patch, "volumes", at) {
		v.checkNameNotReserved(volume, volumePath)
	}
	v.checkMergeable(patch, strategicpatch.PatchMetaFromStruct{T: reflect.TypeFor[corev1.PodSpec]()}, at)
	return v.errs
}

func (v *validator) checkContainer(container strictjson.Tree, at *field.Path) {
	v.checkNameNotReserved(container, at)
	for mountPath, mount := range listEntries(container, "volumeMounts", at) {
		v.checkNameNotReserved(mount, mountPath)
		if folder, _ := mount["mountPath"].(string); IsReservedPath(folder) {
			v.forbid(mountPath.Child("mountPath"), ReservedDir+" is reserved for Windlass: mount it elsewhere")
		}
	}
}

// checkMergeable checks that the lists in an object can be merged. The strategicpatch library would notice a mistake
// only at launch, and only if the pod has the same list.
func (v *validator) checkMergeable(object strictjson.Tree, schema strategicpatch.LookupPatchMeta, at *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch value := object[key].(type) {
		case strictjson.Tree:
			if fieldSchema, _, err := schema.LookupPatchMetadataForStruct(key); err == nil {
				v.checkMergeable(value, fieldSchema, at.Child(key))
			}
		case []any:
			if i := slices.Index(value, nil); i >= 0 {
				v.forbid(at.Child(key).Index(i), "an entry cannot be null: compute the whole list, without it")
			}
			entrySchema, meta, err := schema.LookupPatchMetadataForSlice(strings.TrimPrefix(key, orderDirectivePrefix))
			if err != nil { // The key is $retainKeys, which is not a field of the schema.
				continue
			}
			for entryPath, entry := range listEntries(object, key, at) {
				v.checkMergeKey(entry, meta.GetPatchMergeKey(), entryPath)
				v.checkMergeable(entry, entrySchema, entryPath)
			}
		}
	}
}

// checkMergeKey checks that an entry has the field that its list is merged by. mergeKey is empty for a list that is
// not merged.
func (v *validator) checkMergeKey(entry strictjson.Tree, mergeKey string, at *field.Path) {
	if mergeKey == "" {
		v.forbidKeys(entry, at, "this list is always replaced as a whole: write the entries that it should have",
			patchDirective, retainKeysDirective)
		return
	}
	hasKey := entry[mergeKey] != nil && entry[mergeKey] != ""
	mayReplaceList := entry[patchDirective] == actionReplace || entry[patchDirective] == (unknownValue{})
	if !hasKey && !mayReplaceList {
		detail := "the entries of this list are merged by their " + mergeKey + ": give one"
		v.errs = append(v.errs, field.Required(at.Child(mergeKey), detail))
	}
}

func (v *validator) checkNameNotReserved(entry strictjson.Tree, at *field.Path) {
	if name, _ := entry["name"].(string); strings.HasPrefix(name, ReservedPrefix) {
		v.forbid(at.Child("name"), "names that start with "+ReservedPrefix+" are reserved for Windlass: choose another")
	}
}

func (v *validator) checkRestartPolicy(object strictjson.Tree, at *field.Path) {
	value, isSet := object["restartPolicy"]
	policy, _ := value.(string)
	isKnown := v.rendered || !expr.HasExpr(policy)
	if isSet && isKnown && policy != string(corev1.RestartPolicyNever) {
		v.forbid(at.Child("restartPolicy"), "it can only be Never, since "+runsOnceMessage)
	}
}

// forbidKeys reports each of the keys that the object has.
func (v *validator) forbidKeys(object strictjson.Tree, at *field.Path, detail string, keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if slices.Contains(keys, key) {
			v.forbid(at.Child(key), detail)
		}
	}
}

func (v *validator) forbid(at *field.Path, detail string) {
	v.errs = append(v.errs, field.Forbidden(at, detail))
}

// listEntries yields the objects in the list under key, with their paths. It skips an entry that an expression has
// yet to compute.
func listEntries(object strictjson.Tree, key string, at *field.Path) iter.Seq2[*field.Path, strictjson.Tree] {
	return func(yield func(*field.Path, strictjson.Tree) bool) {
		list, _ := object[key].([]any)
		for i, node := range list {
			entry, isObject := node.(strictjson.Tree)
			if !isObject {
				continue
			}
			if !yield(at.Child(key).Index(i), entry) {
				return
			}
		}
	}
}
