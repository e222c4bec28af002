package locks

import (
	"fmt"
	"strings"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/test/literal"
)

func TestRender(t *testing.T) {
	around := *literal.Decode[[]v1alpha1.HeldPermits](t, `[
		{holder: far, holds: [{name: held}]},
		{holder: near, holds: [{name: held}, {name: a, slot: true}]}]`)
	lookup := func(key v1alpha1.KeyRef) (string, bool) {
		text, found := map[string]string{"closed": "0\n", "bad": "many"}[key.Key]
		return text, found
	}
	const from = "{name: a, limitFrom: {configMapKeyRef: {name: c, key: %s}}}"
	for declared, want := range map[string]string{
		`{name: a}`: "[{a false 1 }]",
		`{name: a, limit: 3}, {name: "${{ 'a' }}", limit: "${{ 1 + 1 }}"}`: "[{a false 2 }]",
		`{name: held, limit: 5}`:       "[{held false 1 near}]",
		`{name: "${{ '' }}"}`:          "locks[0].name: give the lock a name",
		`{name: a, limit: "${{ 0 }}"}`: "locks[0].limit: \"0\" is not a count",
		fmt.Sprintf(from, "closed"):    "[{a false 0 }]",
		fmt.Sprintf(from, "bad"):       "locks[0].limitFrom: in key bad of ConfigMap c",
		fmt.Sprintf(from, "absent"):    "waiting for key absent of ConfigMap c",
	} {
		holds, err := Render(*literal.Decode[[]v1alpha1.Lock](t, "["+declared+"]"), expr.Vars{}, around, lookup)
		if got := fmt.Sprint(holds, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", declared, got, want)
		}
	}
}
