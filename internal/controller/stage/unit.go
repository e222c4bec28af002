package stage

import (
	"context"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/locks"
	"windlass.dev/windlass/internal/workload"
)

// execution is one execution: the Stage's own, or an item's.
type execution struct {
	record *v1alpha1.ExecutionStatus
	// item is nil outside a loop.
	item *effective.Item
	// previous names the nested run that the first attempt reruns, if there is one.
	previous string

	// shelf has its large values. While it waits, the record stays as it is.
	shelf *values.Session
	// close, if set, is called when the execution ends.
	close func(*execution)

	input attempt.Input
	// started is what came of making its launch in this pass.
	started *attempt.Observation
}

func (u *execution) index() int32 {
	if u.item == nil {
		return 0
	}
	return u.item.Index
}

// change applies an update to the record, unless that turns out to rest on a value that has not come.
func (u *execution) change(update func()) (applied bool) {
	before := u.record.DeepCopy()
	if u.shelf.Waiting() == nil {
		if update(); u.record.Phase.Ended() && u.close != nil {
			u.close(u)
		}
	}
	wait := u.shelf.Waiting()
	if wait == nil {
		return true
	}
	if *u.record = *before; wait.Message != "" {
		attempt.Postpone(u.record, *wait)
	}
	return false
}

// resolve works out the unit's job, and ends the execution if there is nothing to do. It reports
// whether the execution can go on.
func (p *reconcileState) resolve(u *execution) bool {
	if u.record.Phase == "" {
		attempt.Begin(u.record, p.now)
	}
	resolved, halt := p.source.WithValueStore(u.shelf).Resolve(u.item, u.record.AttemptHistory)
	u.input = attempt.Input{Resolved: resolved, Cancel: p.cancel, Now: p.now}
	u.input.DefaultTimeout = httpcall.DefaultTimeoutOf(kinds.Request(p.source.Innermost()))
	if halt != nil {
		u.change(func() { attempt.Skip(u.record, *halt, u.input) })
	}
	return halt == nil
}

// observe updates an execution with what its workload sees.
func (p *reconcileState) observe(ctx context.Context, u *execution) error {
	if p.observed++; !p.resolve(u) {
		return nil
	}
	seen, err := p.workload.Observe(ctx, p.launch(u))
	// The write that carries a cancel can be the very one that kept a launch from being recorded.
	if err == nil && seen.Progress == attempt.NotCreated && p.cancel != nil && !u.queued() {
		live := workload.Clients{Client: uncached{p.clients.Client, p.clients.APIReader}, APIReader: p.clients.APIReader}
		seen, err = p.workloadOver(live).Observe(ctx, p.launch(u))
	}
	if err == nil {
		p.follow(u, seen)
	}
	return err
}

// queued reports whether a launch waits for the ledger. It cannot have been made then, since a grant
// is written down first.
func (u *execution) queued() bool {
	return u.record.Reason == v1alpha1.ReasonLock || u.record.Reason == v1alpha1.ReasonParallelism
}

// uncached gets objects from the API server.
type uncached struct {
	client.Client
	live client.Reader
}

func (c uncached) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return c.live.Get(ctx, key, object, options...)
}

func (p *reconcileState) follow(u *execution, seen attempt.Observation) {
	var next attempt.Actions
	if !u.change(func() {
		next = attempt.Advance(u.record, seen, u.input)
		p.settleCache(u)
	}) {
		return
	}
	if next.Start {
		p.due = append(p.due, u)
	}
	if next.Stop {
		p.stops = append(p.stops, p.launch(u))
	}
	p.wakeAt = append(p.wakeAt, next.WakeAt)
}

// around returns what is held around an execution's launches.
func (p *reconcileState) around(u *execution) []v1alpha1.HeldPermits {
	return slices.Concat(p.specOwner.Spec.Origin.Held, lockmanager.ItemPermits(p.stage, u.index()))
}

func (p *reconcileState) launch(u *execution) attempt.Launch {
	record, inner := u.record, u.input.WorkloadLayer()
	launch := attempt.Launch{
		Stage: p.stage, Spec: &p.specOwner.Spec, Work: inner.Work, PodLayers: u.input.PodLayers(record.AttemptHistory), Scope: &u.input.Scope,
		Storage: workload.StageStorageScope(p.specOwner), Status: record.Launch, History: record.AttemptHistory, Vars: inner.Vars.WithAttempts(record.AttemptHistory), HeldPermits: p.around(u), Daemon: p.source.IsDaemon(), Now: p.now,
	}
	launch.Timeout, _ = attempt.Timeout(record, u.input) // nothing is launched if it fails
	useCacheLookup(&launch, record.Cache)
	if u.item != nil {
		launch.Index, launch.Item = &u.item.Index, u.item.Value
	}
	if record.Attempt == 1 {
		launch.PreviousRun = u.previous
	}
	if record.Launch.Holds != nil {
		launch.HeldPermits = append(launch.HeldPermits, lockmanager.LaunchPermits(p.stage, u.index(), record.Launch.Number, record.Launch.Holds))
	}
	return launch
}

// launchDue makes the launches that are due and have their locks and slots, and asks for the rest's.
// A grant is only written down here; that write brings the pass that makes the launch.
func (p *reconcileState) launchDue(ctx context.Context) error {
	configMaps := lockmanager.NewConfigMapReader(ctx, p.clients.APIReader, p.stage.Namespace)
	var ready []*execution
	for _, u := range p.due {
		switch {
		case p.stage.Spec.Suspend:
			attempt.Postpone(u.record, suspended)
		case u.record.Launch.Holds != nil || !p.claimLaunch(u, configMaps):
			ready = append(ready, u)
		}
	}
	if configMaps.Err != nil {
		return configMaps.Err
	}
	if configMaps.WasUsed() {
		p.wakeAt = append(p.wakeAt, p.now.Add(locks.RecheckInterval))
	}
	answers, err := p.desk.Sync(ctx, v1alpha1.KindStage, client.ObjectKeyFromObject(p.stage), p.held, p.claims)
	if err != nil {
		return err
	}
	for i, claim := range p.claims {
		p.answered[i](answers[claim.Holder])
	}
	return p.start(ctx, ready)
}

// claimLaunch reports whether a launch needs anything from the ledger, and asks for that.
func (p *reconcileState) claimLaunch(u *execution, configMaps *lockmanager.ConfigMapReader) bool {
	around, layer := p.around(u), u.input.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Locks != nil })
	needs, err := locks.Render(layer.Locks, layer.Vars.WithAttempts(u.record.AttemptHistory), around, configMaps.Lookup)
	if missing, ok := errors.AsType[*locks.MissingKeyError](err); ok {
		p.follow(u, attempt.Observation{Progress: attempt.Blocked, Wait: attempt.Wait{
			Reason: v1alpha1.ReasonConfigMapNotFound, Message: missing.Error(), Stuck: true,
		}})
		return true
	}
	if err != nil {
		p.follow(u, attempt.EndedInError(v1alpha1.ReasonExpression, err.Error()))
		return true
	}
	if p.source.UsesParallelism() {
		needs = append(needs, p.specOwner.Spec.Origin.Slots...)
	}
	if len(needs) == 0 {
		return false
	}
	p.claim(lockmanager.LaunchPermits(p.stage, u.index(), u.record.Launch.Number, needs), around, u.index(), func(answer semaphore.Result) {
		if answer.Granted {
			attempt.Postpone(u.record, v1alpha1.State{})
			attempt.ExcludeWaitFromRetryWindow(u.record, p.now)
			u.record.Launch.Holds = locks.GrantedPermits(needs)
		} else if refusal := lockmanager.WaitState(answer); refusal.Phase.Ended() {
			p.follow(u, attempt.EndedInError(refusal.Reason, refusal.Message))
		} else {
			attempt.Postpone(u.record, refusal)
		}
	})
	return true
}

func (p *reconcileState) claim(holding v1alpha1.HeldPermits, around []v1alpha1.HeldPermits, index int32, answered func(semaphore.Result)) {
	p.answered = append(p.answered, answered)
	p.claims = append(p.claims, semaphore.Request{
		HeldPermits: holding, Ancestors: locks.Holders(around),
		Priority: p.specOwner.Spec.Origin.Priority, Since: p.specOwner.Status.StartedAt.Time, Index: index,
	})
}
