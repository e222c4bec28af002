package gc

import (
	"testing"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestARunsPolicies(t *testing.T) {
	for _, c := range []struct {
		spec, status, frozen, expiry string
		deletesPods                  bool
	}{
		{``, `phase: Succeeded`, ``, "", false},
		{``, `phase: Succeeded`, `ttl: {succeeded: 1h, failed: 2h}, podGC: OnRunSuccess`, "01:00", true},
		{``, `phase: Cancelled`, `ttl: {succeeded: 1h, failed: 2h}, podGC: OnRunSuccess`, "02:00", false},
		{``, `phase: Failed`, `ttl: {succeeded: 1h}, podGC: OnRunCompletion`, "", true},
		{``, `phase: Running`, `ttl: {failed: 0s}, podGC: OnRunCompletion`, "", false},
		{`rerun: {count: 1}`, `phase: Failed`, `ttl: {failed: 0s}, podGC: OnRunCompletion`, "", false},
		{
			`rerun: {count: 1}`,
			`phase: Failed, round: {number: 1}`,
			`ttl: {failed: 0s}, podGC: OnRunCompletion`,
			"00:00",
			true,
		},
		{`nesting: {root: outer}`, `phase: Failed`, `ttl: {failed: 0s}, podGC: OnRunCompletion`, "", false},
		{`nesting: {depth: 1}`, `phase: Failed`, `ttl: {failed: 0s}, podGC: OnRunCompletion`, "00:00", true},
	} {
		run := kubetest.Decode[v1alpha1.WorkflowRun](t, `{
			spec: {`+c.spec+`},
			status: {finishedAt: "2027-01-01T00:00:00Z", frozen: {`+c.frozen+`}, `+c.status+`}}`)
		got := ""
		if at := expiryOf(run); !at.IsZero() {
			got = at.In(time.UTC).Format("15:04")
		}
		if got != c.expiry || runDeletesPods(run) != c.deletesPods {
			t.Errorf("%+v: expires at %q, and its pods go: %t", c, got, runDeletesPods(run))
		}
	}
}

func TestTTLSparesARestoredRunUntilItsOutcomeIsKnown(t *testing.T) {
	for state, want := range map[string]string{
		`phase: Error, reason: Restored`: "2027-01-31T00:00:00Z",
		`phase: Failed`:                  "2027-01-01T01:00:00Z",
	} {
		run := kubetest.Decode[v1alpha1.WorkflowRun](t, `{
			metadata: {name: r, uid: new, annotations: {windlass.dev/started-as: r/original}},
			status: {finishedAt: "2027-01-01T00:00:00Z", ttl: {failed: 1h}, `+state+`}}`)
		if got := expiryOf(run).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%s: expires at %s, want %s", state, got, want)
		}
	}
}

func TestAStagesPods(t *testing.T) {
	const items = `items: [{index: 0, phase: Failed, launch: {name: bad}}, ` +
		`{index: 1, phase: Succeeded, launch: {name: good}}]`
	for _, c := range []struct {
		origin, status string
		good, bad      bool
	}{
		{``, `phase: Failed, ` + items, false, false},
		{`podGC: OnRunCompletion`, `phase: Failed, ` + items, false, false},
		{`podGC: OnPodCompletion`, `phase: Running, ` + items, true, true},
		{`podGC: OnPodSuccess`, `phase: Running, ` + items, true, false},
		{`podGC: OnPodSuccess`, `phase: Succeeded, launch: {name: good}`, true, false},
		{`podGC: Never, shard: {count: 2}`, `phase: Running, ` + items, false, false},
		{`podGC: Never, shard: {count: 2}`, `phase: Failed, ` + items, true, false},
	} {
		stage := kubetest.Decode[v1alpha1.Stage](t, `{spec: {origin: {`+c.origin+`}}, status: {`+c.status+`}}`)
		if good, bad := stageDeletesPod(stage, "good"), stageDeletesPod(stage, "bad"); good != c.good || bad != c.bad {
			t.Errorf("%+v: got %t and %t", c, good, bad)
		}
	}
}
