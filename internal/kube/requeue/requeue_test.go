package requeue

import (
	"errors"
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestResult(t *testing.T) {
	now := time.Unix(1000, 0)
	inOne, inTwo := now.Add(time.Second), now.Add(2*time.Second)
	failure := errors.New("connection refused")
	tests := map[string]struct {
		err       error
		wakeTimes []time.Time
		wantAfter time.Duration
		wantErr   error
	}{
		"nothing left to do":        {},
		"the earliest wake time":    {wakeTimes: []time.Time{inTwo, {}, inOne}, wantAfter: time.Second},
		"a time that has passed":    {wakeTimes: []time.Time{now.Add(-time.Hour)}, wantAfter: time.Millisecond},
		"a wrapped stale read":      {err: fmt.Errorf("writing: %w", ErrStale), wakeTimes: []time.Time{inOne}},
		"a wait for an event":       {err: OnEvent("a value")},
		"a wrapped wait for a time": {err: fmt.Errorf("ending: %w", At(inTwo, "logs")), wantAfter: 2 * time.Second},
		"a deadline during a wait":  {err: At(inTwo, "logs"), wakeTimes: []time.Time{inOne}, wantAfter: time.Second},
		"a failure":                 {err: failure, wakeTimes: []time.Time{inOne}, wantErr: failure},
		"an old version":            {err: StaleUnless(false, nil), wakeTimes: []time.Time{inOne}},
		"the latest version": {
			err:       StaleUnless(true, nil),
			wakeTimes: []time.Time{inOne},
			wantAfter: time.Second,
		},
		"a failed version check": {err: StaleUnless(false, failure), wantErr: failure},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			result, err := Result(t.Context(), clocktesting.NewFakePassiveClock(now), test.err, test.wakeTimes...)
			if result.RequeueAfter != test.wantAfter || !errors.Is(err, test.wantErr) {
				t.Errorf("got %s and %v, want %s and %v", result.RequeueAfter, err, test.wantAfter, test.wantErr)
			}
		})
	}
}
