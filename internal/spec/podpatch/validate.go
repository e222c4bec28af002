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

	removesMainMessage = "that would remove the stage's container, " + v1alpha1.MainContainer + ": patch its fields one by one"
	runsOnceMessage    = "an attempt runs once: use the stage's retry"
)

// IsReservedPath reports whether a folder is Root, or lies in it.
func IsReservedPath(folder string) bool {
	return strings.HasPrefix(path.Clean(folder)+"/", ReservedDir+"/")
}

type validator struct {
	errs field.ErrorList
	// rendered is false while a string may still hold expressions.
	rendered bool
}

// validate refuses what would break a guarantee of the engine, or cannot be merged.
func validate(patch strictjson.Tree, at *field.Path, rendered bool) field.ErrorList {
	g := validator{rendered: rendered}
	g.forbid(patch, at, removesMainMessage, directive, retainKeys)
	g.forbid(patch, at, "a pod that this stops could pass for a success: use the stage's timeout", "activeDeadlineSeconds")
	g.forbid(patch, at, "they can only be added to a pod that exists", "ephemeralContainers")
	g.checkRestartPolicy(patch, at)
	if value, set := patch["containers"]; set && value == nil {
		g.refuse(at.Child("containers"), removesMainMessage)
	}
	for at, container := range listEntries(patch, "containers", at) {
		if g.checkContainer(container, at); container["name"] == v1alpha1.MainContainer {
			g.forbid(container, at, removesMainMessage, directive, retainKeys)
			g.forbid(container, at, runsOnceMessage, "restartPolicyRules")
			g.checkRestartPolicy(container, at)
		} else if container[directive] == replace {
			g.refuse(at.Child(directive), removesMainMessage)
		}
	}
	for at, container := range listEntries(patch, "initContainers", at) {
		if g.checkContainer(container, at); container["name"] == v1alpha1.MainContainer {
			g.refuse(at.Child("name"), "that is the name of the stage's container: choose another")
		}
	}
	for at, volume := range listEntries(patch, "volumes", at) {
		g.checkNameNotReserved(volume, at)
	}
	g.checkMergeable(patch, strategicpatch.PatchMetaFromStruct{T: reflect.TypeFor[corev1.PodSpec]()}, at)
	return g.errs
}

func (g *validator) checkContainer(container strictjson.Tree, at *field.Path) {
	g.checkNameNotReserved(container, at)
	for at, mount := range listEntries(container, "volumeMounts", at) {
		g.checkNameNotReserved(mount, at)
		if folder, _ := mount["mountPath"].(string); IsReservedPath(folder) {
			g.refuse(at.Child("mountPath"), ReservedDir+" is reserved for Windlass: mount it elsewhere")
		}
	}
}

// checkMergeable checks the lists in an object. The library would find a mistake in one only if the pod has that list too.
func (g *validator) checkMergeable(object strictjson.Tree, schema strategicpatch.LookupPatchMeta, at *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		switch value := object[key].(type) {
		case strictjson.Tree:
			if inner, _, err := schema.LookupPatchMetadataForStruct(key); err == nil {
				g.checkMergeable(value, inner, at.Child(key))
			}
		case []any:
			if i := slices.Index(value, nil); i >= 0 {
				g.refuse(at.Child(key).Index(i), "an entry cannot be null: compute the whole list, without it")
			}
			inner, meta, err := schema.LookupPatchMetadataForSlice(strings.TrimPrefix(key, setElementOrder))
			if err != nil { // the list of $retainKeys is no field
				continue
			}
			for at, entry := range listEntries(object, key, at) {
				g.checkMergeKey(entry, meta.GetPatchMergeKey(), at)
				g.checkMergeable(entry, inner, at)
			}
		}
	}
}

func (g *validator) checkMergeKey(entry strictjson.Tree, mergeKey string, at *field.Path) {
	if mergeKey == "" {
		g.forbid(entry, at, "this list is always replaced as a whole: write the entries that it should have", directive, retainKeys)
	} else if (entry[mergeKey] == nil || entry[mergeKey] == "") && entry[directive] != replace && entry[directive] != (unknownValue{}) {
		g.errs = append(g.errs, field.Required(at.Child(mergeKey), "the entries of this list are merged by their "+mergeKey+": give one"))
	}
}

func (g *validator) checkNameNotReserved(entry strictjson.Tree, at *field.Path) {
	if name, _ := entry["name"].(string); strings.HasPrefix(name, ReservedPrefix) {
		g.refuse(at.Child("name"), "names that start with "+ReservedPrefix+" are reserved for Windlass: choose another")
	}
}

func (g *validator) checkRestartPolicy(object strictjson.Tree, at *field.Path) {
	value, set := object["restartPolicy"]
	if policy, _ := value.(string); set && policy != string(corev1.RestartPolicyNever) && (g.rendered || !expr.HasExpr(policy)) {
		g.refuse(at.Child("restartPolicy"), "it can only be Never, since "+runsOnceMessage)
	}
}

func (g *validator) forbid(object strictjson.Tree, at *field.Path, why string, keys ...string) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if slices.Contains(keys, key) {
			g.refuse(at.Child(key), why)
		}
	}
}

func (g *validator) refuse(at *field.Path, why string) {
	g.errs = append(g.errs, field.Forbidden(at, why))
}

// listEntries yields those entries of a list that are known.
func listEntries(object strictjson.Tree, key string, at *field.Path) iter.Seq2[*field.Path, strictjson.Tree] {
	return func(yield func(*field.Path, strictjson.Tree) bool) {
		list, _ := object[key].([]any)
		for i, entry := range list {
			if entry, known := entry.(strictjson.Tree); known && !yield(at.Child(key).Index(i), entry) {
				return
			}
		}
	}
}
