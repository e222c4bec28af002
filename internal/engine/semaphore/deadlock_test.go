package semaphore

import "testing"

func (f *fixture) expectDeadlock(c Request, locks ...string) {
	f.Helper()
	f.expect(c, Result{BlockedBy: c.Holds[0], Deadlock: locks})
}

// newCrossedRuns has two runs that each hold the lock that a stage of the other waits for.
func newCrossedRuns(t *testing.T) (f *fixture, survivor, victim Request) {
	f = newFixture(t)
	f.hold("run-x", lock("x", 1))
	f.hold("run-y", lock("y", 1))
	survivor, victim = request("a", lock("y", 1)).under("run-x"), request("b", lock("x", 1)).under("run-y")
	f.expectWaiting(victim)
	f.expectWaiting(survivor)
	f.expectWoken("b")
	return f, survivor, victim
}

func TestACycleHasOneVictim(t *testing.T) {
	f, survivor, victim := newCrossedRuns(t)
	f.expectDeadlock(victim, "x", "y")
	survivor.Priority = -1
	victim.Priority = 1
	f.expectWaiting(survivor)
	f.expectDeadlock(victim, "x", "y")
	f.drop("b")
	f.expectWaiting(survivor)
	f.expectWoken()
	f.drop("run-y")
	f.expectWoken("a")
}

func TestAVictimIsSparedIfTheCycleEnds(t *testing.T) {
	f, _, victim := newCrossedRuns(t)
	f.drop("a")
	f.expectWaiting(victim)
	f.drop("run-x")
	f.expectWoken("b")
	f.expectGranted(victim)
}

func TestAWaiterBehindACycleIsNoVictim(t *testing.T) {
	f := newFixture(t)
	f.hold("run-x", lock("x", 1))
	f.hold("run-y", lock("y", 1))
	f.hold("run-z", lock("z", 1))
	behind := request("z", lock("x", 1)).under("run-z")
	f.expectWaiting(behind)
	f.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	f.expectDeadlock(request("b", lock("x", 1)).under("run-y"), "x", "y")
	f.expectWaiting(behind)
	f.expectWoken()
}

func TestAHolderThatWillLetGoPreventsADeadlock(t *testing.T) {
	f, x := newFixture(t), lock("x", 2)
	f.hold("run-x", x)
	f.hold("other", x)
	f.hold("run-y", lock("y", 1))
	f.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	f.expectWaiting(request("b", x).under("run-y"))
	f.expectDeadlock(request("c", lock("y", 1)).under("other"), "x", "y")
}

func TestAClosedLockIsNoDeadlock(t *testing.T) {
	f := newFixture(t)
	f.hold("run-x", lock("x", 1))
	f.hold("run-y", lock("y", 1))
	f.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	f.expectWaiting(request("b", lock("x", 0)).under("run-y"))
	f.expectWoken()
	f.expectDeadlock(request("b", lock("x", 1)).under("run-y"), "x", "y")
}

func TestACycleThroughASlotNamesItsLocks(t *testing.T) {
	f := newFixture(t)
	f.hold("run", lock("x", 1))
	f.hold("item", slot("uid", 1))
	f.expectWaiting(request("a", slot("uid", 1)).under("run"))
	f.expectDeadlock(request("b", lock("x", 1)).under("item"), "x")
}

func TestACycleOfSlotsAloneNamesThem(t *testing.T) {
	f := newFixture(t)
	f.hold("item", slot("uid", 1))
	f.expectDeadlock(request("a", slot("uid", 1)).under("item"), "uid")
}
