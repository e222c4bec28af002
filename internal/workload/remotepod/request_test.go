package remotepod

import (
	"testing"
	"time"
)

func TestTheRetryDelayDoublesUpToItsLimit(t *testing.T) {
	for failures, want := range map[int]time.Duration{
		1:    500 * time.Millisecond,
		2:    time.Second,
		5:    8 * time.Second,
		6:    maxRetryDelay,
		1000: maxRetryDelay,
	} {
		if got := retryDelay(failures); got != want {
			t.Errorf("after %d failures: got %s, want %s", failures, got, want)
		}
	}
}
