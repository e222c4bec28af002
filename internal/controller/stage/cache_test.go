package stage

import (
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestACacheEntryMustProvideEachDeclaredOutput(t *testing.T) {
	cached := v1alpha1.Values{"count": {Raw: []byte(`3`)}, "word": {Raw: []byte(`"three"`)}}
	for declared, want := range map[string]bool{
		"{name: count, type: integer}":  true,
		"{name: word, type: integer}":   false,
		"{name: word, retain: true}":    false,
		"{name: other}":                 false,
		"{name: other, optional: true}": true,
		"{name: other, default: none}":  true,
	} {
		if got := providesOutput(cached, *kubetest.Decode[v1alpha1.Output](t, declared)); got != want {
			t.Errorf("%s: got %t, want %t", declared, got, want)
		}
	}
}
