package semaphore

import "testing"

func (s *scene) givesUp(c Request, locks ...string) {
	s.Helper()
	s.expect(c, Result{BlockedBy: c.Holds[0], Deadlock: locks})
}

// crossed has two runs that each hold the lock that a stage of the other waits for.
func crossed(t *testing.T) (s *scene, survivor, victim Request) {
	s = newScene(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	survivor, victim = claim("a", lock("y", 1)).under("run-x"), claim("b", lock("x", 1)).under("run-y")
	s.waits(victim)
	s.waits(survivor)
	s.woke("b")
	return s, survivor, victim
}

func TestACycleHasOneVictim(t *testing.T) {
	s, survivor, victim := crossed(t)
	s.givesUp(victim, "x", "y")
	survivor.Priority = -1
	victim.Priority = 1
	s.waits(survivor)
	s.givesUp(victim, "x", "y")
	s.drop("b")
	s.waits(survivor)
	s.woke()
	s.drop("run-y")
	s.woke("a")
}

func TestAVictimIsSparedIfTheCycleEnds(t *testing.T) {
	s, _, victim := crossed(t)
	s.drop("a")
	s.waits(victim)
	s.drop("run-x")
	s.woke("b")
	s.gets(victim)
}

func TestAWaiterBehindACycleIsNoVictim(t *testing.T) {
	s := newScene(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	s.hold("run-z", lock("z", 1))
	behind := claim("z", lock("x", 1)).under("run-z")
	s.waits(behind)
	s.waits(claim("a", lock("y", 1)).under("run-x"))
	s.givesUp(claim("b", lock("x", 1)).under("run-y"), "x", "y")
	s.waits(behind)
	s.woke()
}

func TestAHolderThatWillLetGoPreventsADeadlock(t *testing.T) {
	s, x := newScene(t), lock("x", 2)
	s.hold("run-x", x)
	s.hold("other", x)
	s.hold("run-y", lock("y", 1))
	s.waits(claim("a", lock("y", 1)).under("run-x"))
	s.waits(claim("b", x).under("run-y"))
	s.givesUp(claim("c", lock("y", 1)).under("other"), "x", "y")
}

func TestAClosedLockIsNoDeadlock(t *testing.T) {
	s := newScene(t)
	s.hold("run-x", lock("x", 1))
	s.hold("run-y", lock("y", 1))
	s.waits(claim("a", lock("y", 1)).under("run-x"))
	s.waits(claim("b", lock("x", 0)).under("run-y"))
	s.woke()
	s.givesUp(claim("b", lock("x", 1)).under("run-y"), "x", "y")
}

func TestACycleThroughASlotNamesItsLocks(t *testing.T) {
	s := newScene(t)
	s.hold("run", lock("x", 1))
	s.hold("item", slot("uid", 1))
	s.waits(claim("a", slot("uid", 1)).under("run"))
	s.givesUp(claim("b", lock("x", 1)).under("item"), "x")
}

func TestACycleOfSlotsAloneNamesThem(t *testing.T) {
	s := newScene(t)
	s.hold("item", slot("uid", 1))
	s.givesUp(claim("a", slot("uid", 1)).under("item"), "uid")
}
