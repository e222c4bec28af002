package semaphore

import "testing"

func (s *fixture) expectDeadlock(c Request, locks ...string) {
	s.Helper()
	s.expect(c, Result{BlockedBy: c.Holds[0], Deadlock: locks})
}

// newCrossedRuns has two runs that each hold the lock that a stage of the other waits for.
func newCrossedRuns(t *testing.T) (s *fixture, survivor, victim Request) {
	s = newFixture(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	survivor, victim = request("a", lock("y", 1)).under("run-x"), request("b", lock("x", 1)).under("run-y")
	s.expectWaiting(victim)
	s.expectWaiting(survivor)
	s.expectWoken("b")
	return s, survivor, victim
}

func TestACycleHasOneVictim(t *testing.T) {
	s, survivor, victim := newCrossedRuns(t)
	s.expectDeadlock(victim, "x", "y")
	survivor.Priority = -1
	victim.Priority = 1
	s.expectWaiting(survivor)
	s.expectDeadlock(victim, "x", "y")
	s.drop("b")
	s.expectWaiting(survivor)
	s.expectWoken()
	s.drop("run-y")
	s.expectWoken("a")
}

func TestAVictimIsSparedIfTheCycleEnds(t *testing.T) {
	s, _, victim := newCrossedRuns(t)
	s.drop("a")
	s.expectWaiting(victim)
	s.drop("run-x")
	s.expectWoken("b")
	s.expectGranted(victim)
}

func TestAWaiterBehindACycleIsNoVictim(t *testing.T) {
	s := newFixture(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	s.hold("run-z", lock("z", 1))
	behind := request("z", lock("x", 1)).under("run-z")
	s.expectWaiting(behind)
	s.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	s.expectDeadlock(request("b", lock("x", 1)).under("run-y"), "x", "y")
	s.expectWaiting(behind)
	s.expectWoken()
}

func TestAHolderThatWillLetGoPreventsADeadlock(t *testing.T) {
	s, x := newFixture(t), lock("x", 2)
	s.hold("run-x", x)
	s.hold("other", x)
	s.hold("run-y", lock("y", 1))
	s.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	s.expectWaiting(request("b", x).under("run-y"))
	s.expectDeadlock(request("c", lock("y", 1)).under("other"), "x", "y")
}

func TestAClosedLockIsNoDeadlock(t *testing.T) {
	s := newFixture(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	s.expectWaiting(request("a", lock("y", 1)).under("run-x"))
	s.expectWaiting(request("b", lock("x", 0)).under("run-y"))
	s.expectWoken()
	s.expectDeadlock(request("b", lock("x", 1)).under("run-y"), "x", "y")
}

func TestACycleThroughASlotNamesItsLocks(t *testing.T) {
	s := newFixture(t)
	s.hold("run", lock("x", 1))
	s.hold("item", slot("uid", 1))
	s.expectWaiting(request("a", slot("uid", 1)).under("run"))
	s.expectDeadlock(request("b", lock("x", 1)).under("item"), "x")
}

func TestACycleOfSlotsAloneNamesThem(t *testing.T) {
	s := newFixture(t)
	s.hold("item", slot("uid", 1))
	s.expectDeadlock(request("a", slot("uid", 1)).under("item"), "uid")
}
