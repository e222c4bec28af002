package stage

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/execution"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/httpcall"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
)

// pass is one look at a Stage.
type pass struct {
	stage    *v1alpha1.Stage
	guard    *guard.Guard
	workload workload.Workload
	input    execution.Input

	// stale is set if the Stage turned out not to be the latest version.
	stale bool
	// stops holds the launches to stop once the status has been written.
	stops  []workload.Launch
	wakeAt []time.Time
}

func (r *reconciler) newPass(stage *v1alpha1.Stage, now time.Time) *pass {
	p := &pass{stage: stage, guard: r.guard, input: execution.Input{Work: &stage.Spec.Work, Now: now}}
	if stage.Spec.HTTP != nil {
		p.workload, p.input.DefaultTimeout = call.Workload{Clients: r.clients}, httpcall.DefaultTimeout
	} else {
		p.workload = pod.Workload{Clients: r.clients, Image: r.image}
	}
	if stage.DeletionTimestamp != nil {
		p.input.Cancel = &v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonDeleted, Message: "its Stage was deleted"}
	}
	return p
}

// advance brings the Stage's status up to date, and launches what is due.
func (p *pass) advance(ctx context.Context) error {
	record := &p.stage.Status.Execution
	if invalid := p.prepare(); invalid != nil {
		execution.Abort(record, v1alpha1.ReasonInvalidSpec, invalid, p.input.Now)
		return nil
	}
	return p.drive(ctx, record, p.input)
}

// prepare reads the scope. It also checks a Stage that no run has compiled, in case the webhooks
// were bypassed.
func (p *pass) prepare() (err error) {
	if _, made := p.stage.Labels[v1alpha1.LabelRun]; p.stage.Status.Phase == "" && (!made || len(p.stage.OwnerReferences) == 0) {
		if errs := compile.Stage(&p.stage.Spec, field.NewPath("spec")); errs != nil {
			return errs.ToAggregate()
		}
	}
	p.input.Vars, err = expr.NewVars(&p.stage.Spec.Scope)
	return err
}

func (p *pass) drive(ctx context.Context, record *v1alpha1.Execution, in execution.Input) error {
	if record.Phase == "" {
		if execution.Begin(record, in); record.Phase.Ended() {
			return nil
		}
	}
	seen, err := p.workload.Observe(ctx, p.launch(record, in))
	if err != nil {
		return err
	}
	next := execution.Advance(record, seen, in)
	if next.Start {
		fresh, err := p.guard.Fresh(ctx, p.stage)
		if p.stale = !fresh; p.stale {
			return err
		}
		if seen, err = p.workload.Start(ctx, p.launch(record, in)); err != nil {
			return err
		}
		next = execution.Advance(record, seen, in)
	}
	if next.Stop {
		p.stops = append(p.stops, p.launch(record, in))
	}
	p.wakeAt = append(p.wakeAt, next.WakeAt)
	return nil
}

func (p *pass) launch(record *v1alpha1.Execution, in execution.Input) workload.Launch {
	return workload.Launch{
		Stage: p.stage, Spec: &p.stage.Spec, Work: in.Work, Pods: []workload.PodLayer{{Pod: in.Work.Pod, Vars: in.Vars.WithHistory(record.History)}},
		Record: record.Launch, History: record.History, Vars: in.Vars.WithHistory(record.History), Now: in.Now,
	}
}

func (p *pass) stop(ctx context.Context) error {
	for _, launch := range p.stops {
		if err := p.workload.Stop(ctx, launch); err != nil {
			return err
		}
	}
	return nil
}
