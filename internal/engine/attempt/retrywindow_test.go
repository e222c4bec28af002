package attempt

import (
	"testing"
	"time"
)

func second(number int) time.Time { return epoch.Add(time.Duration(number) * time.Second) }

func runningSince(number int) Observation {
	return Observation{Progress: Running, Name: "pod", TimeoutStart: second(number)}
}

const minuteOfRetries = `retry: {maxDuration: 1m, backoff: {factor: 1}}`

func TestTheRetryWindowOpensWithTheFirstAttempt(t *testing.T) {
	c := beginExecution(t, minuteOfRetries)
	c.expectAt(0, notCreated, "Pending 1.0 start")
	c.expectAt(3600, runningSince(3600), "Running 1.0")
	c.expectAt(3630, failed, "Running Backoff 2.1 wake@3631")
	c.expectAt(3631, runningSince(3631), "Running 2.1")
	c.expectAt(3660, failed, "Failed ExitCode 2.1")

	// An attempt can end before it is seen to run.
	beginExecution(t, minuteOfRetries).expectAt(3600, failed, "Running Backoff 2.1 wake@3601")
}

func TestARetryThatWaitsForALockKeepsItsWindow(t *testing.T) {
	c := beginExecution(t, minuteOfRetries)
	c.expectAt(0, runningSince(0), "Running 1.0")
	c.expectAt(29, failed, "Running Backoff 2.1 wake@30")
	ExcludeWaitFromRetryWindow(&c.status, second(3600))
	c.expectAt(3610, failed, "Running Backoff 3.2 wake@3611")
	c.expectAt(3630, failed, "Failed ExitCode 3.2")
}

func TestANestedRunThatWaitsForItsOwnLockKeepsItsWindow(t *testing.T) {
	c := beginExecution(t, `{uses: {workflow: w}, `+minuteOfRetries+`}`)
	c.expectAt(0, runningSince(0), "Running 1.0")
	c.expectAt(29, failed, "Running Backoff 2.1 wake@30")
	late := failed
	late.WorkStartedAt = second(3600)
	c.expectAt(3610, late, "Running Backoff 3.2 wake@3611")
}
