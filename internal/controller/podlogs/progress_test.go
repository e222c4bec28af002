package podlogs

import (
	"errors"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

func TestProgressGrowsWithEachChangeThatMayBringMoreLog(t *testing.T) {
	const (
		spec    = `spec: {initContainers: [{name: sidecar}], containers: [{name: main}]}, `
		deleted = `metadata: {deletionTimestamp: "2027-01-01T00:00:00Z"}, `
	)
	states := func(sidecar, main string) string {
		return `status: {initContainerStatuses: [{name: sidecar, state: {` + sidecar + `: {}}}], ` +
			`containerStatuses: [{name: main, state: {` + main + `: {}}}]}`
	}
	before := notStarted - 1
	for _, c := range []struct {
		pod    string
		urgent bool
	}{
		{states("waiting", "waiting"), false},
		{states("running", "waiting"), false},
		{states("running", "running"), false},
		{states("running", "terminated"), true},
		{deleted + states("running", "terminated"), true},
		{deleted + states("terminated", "terminated"), true},
	} {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte("{"+spec+c.pod+"}"), &pod); err != nil {
			t.Fatal(err)
		}
		reached := progressOf(&pod)
		if reached <= before || isUrgent(&pod) != c.urgent {
			t.Errorf("%s: progress %d after %d, urgent: %t", c.pod, reached, before, isUrgent(&pod))
		}
		before = reached
	}
	if before != finished {
		t.Errorf("a pod whose containers have all ended has progress %d", before)
	}
}

func TestOnlyALogThatCannotBeHadIsGivenUp(t *testing.T) {
	now := time.Now()
	answered := func(code int) error {
		return &gatewayclient.UnavailableError{Cause: &gatewayclient.ResponseError{Code: code}}
	}
	for name, c := range map[string]struct {
		failure error
		lasted  time.Duration
		want    bool
	}{
		"the gateway is down": {
			&gatewayclient.UnavailableError{Cause: errors.New("refused")}, 24 * time.Hour, false,
		},
		"the repository is full":    {answered(http.StatusInsufficientStorage), 24 * time.Hour, false},
		"the node has just failed":  {answered(protocol.StatusNodeFailed), time.Minute, false},
		"the node keeps failing":    {answered(protocol.StatusNodeFailed), time.Hour, true},
		"there is no such location": {answered(http.StatusBadRequest), 0, true},
	} {
		if got := shouldGiveUp(c.failure, now.Add(-c.lasted), now); got != c.want {
			t.Errorf("%s: given up: %t", name, got)
		}
	}
}
