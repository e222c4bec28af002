package workflowrun

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/memory"
)

// slots returns the places among its namespace's runs that a run needs in order to begin.
func (p *reconcileState) slots() (slots []v1alpha1.Permit) {
	if p.run != p.root {
		return nil
	}
	if p.MaxActive > 0 {
		slots = append(slots, lockmanager.ActiveRunPermit(p.MaxActive))
	}
	if limit := p.Memory.Pressure().MaxRuns(); limit != memory.Unlimited {
		slots = append(slots, lockmanager.MemoryPermit(limit))
	}
	return slots
}

// holdBack takes from a decision the starts that the manager has no memory for, and says so in their states.
// created counts the Stages that have been created and are not in the cache yet.
func (p *reconcileState) holdBack(decision *dag.Decision, stages []v1alpha1.Stage, created int) {
	room := p.Memory.Pressure().MaxStages() - created
	for i := range stages {
		// A daemon that is ready does not count, since it ends only after the stages that are yet to start.
		if status := &stages[i].Status; !status.Phase.Ended() && status.Launch.IP == "" {
			room--
		}
	}
	room = max(room, 0)
	if len(decision.Start) <= room {
		return
	}
	wait := memory.WaitState
	wait.Phase = v1alpha1.PhasePending
	for _, start := range decision.Start[room:] {
		decision.Stages[start.Index].State = wait
	}
	decision.Start = decision.Start[:room]
	decision.State = dag.RunningState(decision.Stages)
	p.wakeAt = append(p.wakeAt, p.now.Add(memory.RecheckInterval))
}
