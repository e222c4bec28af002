package podpatch

import (
	"encoding/json"
	"flag"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/interpolate"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// object generates maps that have a few of the fields.
func object(fields map[string]*rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.Custom(func(t *rapid.T) any {
		tree := strictjson.Tree{}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if key == "name" || rapid.IntRange(0, 3).Draw(t, key) == 3 {
				tree[key] = fields[key].Draw(t, key)
			}
		}
		return tree
	})
}

func oneOf(values ...any) *rapid.Generator[any] { return rapid.SampledFrom(values) }

func listOf(entry *rapid.Generator[any]) *rapid.Generator[any] {
	return rapid.OneOf(rapid.SliceOfN(entry, 0, 3).AsAny(), oneOf(nil))
}

func TestAnAcceptedPatchKeepsTheMainContainer(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	type fields = map[string]*rapid.Generator[any]
	name, actions := oneOf("main", "side", "${{ 'main' }}"), oneOf(actionReplace, actionDelete, "${{ 'delete' }}", nil)
	named := object(fields{"name": name, patchDirective: actions})
	container := object(fields{
		"name":                       name,
		patchDirective:               actions,
		retainKeysDirective:          oneOf([]string{"name"}, nil),
		"env":                        listOf(named),
		orderDirectivePrefix + "env": listOf(named),
	})
	patches := object(fields{
		"containers":                        listOf(container),
		"initContainers":                    listOf(container),
		orderDirectivePrefix + "containers": listOf(named),
		"restartPolicy":                     oneOf("Never", "${{ 'Always' }}"),
		"nodeSelector":                      object(fields{"a": oneOf("b", nil), patchDirective: actions}),
	})
	rapid.Check(t, func(t *rapid.T) {
		spec := corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "own"}},
		}
		for _, tree := range rapid.SliceOfN(patches, 10, 10).Draw(t, "patches") {
			raw, _ := json.Marshal(tree)
			patch, err := Render(v1alpha1.Value{Raw: raw}, field.NewPath("patch"), nil, interpolate.NewTracker())
			if err != nil || patch.Apply(&spec) != nil {
				continue
			}
			main := spec.Containers[0]
			if main.Name != "main" || main.Image != "own" || spec.RestartPolicy != corev1.RestartPolicyNever {
				t.Fatalf("%s gives %v", raw, spec)
			}
		}
	})
}
