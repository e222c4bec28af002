package model

import (
	"testing/synctest"

	"windlass.dev/windlass/api/v1alpha1"
)

func (w *world) newRound(plan *runPlan, number int, remembered sharedMemory) *round {
	return &round{
		plan: plan, number: number, orders: plan.rounds[number].orders, lastOrder: w.step, memory: remembered,
		launches: map[string]*launch{}, items: map[string]v1alpha1.Phase{}, barred: map[string]string{},
	}
}

// attend plays a run's user, who gives the orders that are due and reruns the moment that it ends.
func (w *world) attend(r *round) {
	switch run := w.run(r.plan.name); {
	case r.over:
	case run.IsFinished():
		w.judge(r, run)
		if r.over = true; r.number+1 < len(r.plan.rounds) && w.problem == "" {
			next := w.newRound(r.plan, r.number+1, r.memory)
			w.rounds[run.Name] = next
			w.logf("user: rerun %s %v", run.Name, r.plan.rounds[next.number].named)
			w.edit(run, func(spec *v1alpha1.WorkflowRunSpec) { // admission takes the old cancel off
				spec.Rerun, spec.Cancel = &v1alpha1.Rerun{Count: int32(next.number), Stages: r.plan.rounds[next.number].named}, ""
			})
		}
	case len(r.orders) > 0 && w.step >= r.lastOrder+r.orders[0].wait:
		w.give(r, run, r.orders[0].verb)
		r.orders, r.lastOrder = r.orders[1:], w.step
	}
}

func (w *world) give(r *round, run *v1alpha1.WorkflowRun, verb string) {
	w.logf("user: %s %s", verb, run.Name)
	switch verb {
	case restart:
		w.process.stop()
		synctest.Wait()
		w.boot()
	case suspend:
		w.edit(run, func(spec *v1alpha1.WorkflowRunSpec) { spec.Suspend = true })
	case resume:
		delete(r.barred, run.Name)
		w.edit(run, func(spec *v1alpha1.WorkflowRunSpec) { spec.Suspend = false })
	default:
		r.cancel = max(r.cancel, map[string]cut{stop: stopped, terminate: terminated}[verb])
		w.edit(run, func(spec *v1alpha1.WorkflowRunSpec) { spec.Cancel = max(spec.Cancel, v1alpha1.CancelMode(verb)) })
	}
}

func (w *world) edit(run *v1alpha1.WorkflowRun, change func(*v1alpha1.WorkflowRunSpec)) {
	run = run.DeepCopy()
	run.Generation++
	change(&run.Spec)
	w.must(w.server.update(run))
}
