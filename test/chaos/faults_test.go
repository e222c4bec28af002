//go:build chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/workload/pod"
)

// fault is something that goes wrong.
type fault struct {
	name   string
	weight int
	// inject reports whether it found something to hit. If not, it does not count.
	inject func(*world, context.Context, *rand.Rand) bool
}

var faults = []fault{
	{"a write fails", 28, misdirect(writeFails)},
	{"a write conflicts", 20, misdirect(writeConflicts)},
	{"a reply is lost", 40, misdirect(replyLost)},
	{"a watch lags", 24, (*world).lag},
	{"the leader is killed", 4, changeLeader((*life).kill)},
	{"the leader steps down", 5, changeLeader(func(l *life) { l.terminate() })},
	{"an agent is killed", 6, (*world).killAgent},
	{"the gateway is killed", 4, (*world).killGateway},
	{"the API server is killed", 1, (*world).killAPIServer},
	{"finished pods are deleted", 24, (*world).deleteFinishedPods},
	{"pods end and go unseen", 3, (*world).deletePodsUnseen},
	{"a running pod is deleted", 12, stopRunningPod((*world).deletePod)},
	{"a running pod is evicted", 16, stopRunningPod((*world).evictPod)},
	{"a Stage is deleted", 6, deletePart(v1alpha1.KindStage)},
	{"a TaskSet is deleted", 8, deletePart(v1alpha1.KindTaskSet)},
	{"a nested run is deleted", 6, deletePart(v1alpha1.KindWorkflowRun)},
	{"a run is deleted", 3, (*world).deleteRun},
	{"a run is restored", 3, (*world).restoreRun},
	{"a namespace is deleted", 1, (*world).deleteNamespace},
	{"a namespace is made again", 1, (*world).remakeNamespace},
	{"a namespace is restored", 1, (*world).restoreNamespace},
}

func draw(dice *rand.Rand, among []fault) fault {
	var chosen fault
	total := 0
	for _, f := range among {
		if total += f.weight; dice.IntN(total) < f.weight {
			chosen = f
		}
	}
	return chosen
}

func upTo(dice *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(most)))
}

func misdirect(fate mishap) func(*world, context.Context, *rand.Rand) bool {
	return func(w *world, _ context.Context, _ *rand.Rand) bool {
		select {
		case w.mishaps <- fate:
			return true
		case <-time.After(time.Second):
			return false
		}
	}
}

var watched = []string{"pods", "stages", "workflowruns", "tasksets"}

func (w *world) lag(_ context.Context, dice *rand.Rand) bool {
	leader := w.replicas.find(true)
	if leader != nil {
		leader.lags.Store(watched[dice.IntN(len(watched))], time.Now().Add(upTo(dice, 2*time.Second)))
	}
	return leader != nil
}

// changeLeader has every other successor take over with a cache that is behind.
func changeLeader(end func(*life)) func(*world, context.Context, *rand.Rand) bool {
	return func(w *world, _ context.Context, dice *rand.Rand) bool {
		leader, standby := w.replicas.find(true), w.replicas.find(false)
		if leader == nil || standby == nil {
			return false
		}
		if dice.IntN(2) == 0 {
			for _, resource := range watched[:2] {
				standby.lags.Store(resource, time.Now().Add(3*time.Second+upTo(dice, 3*time.Second)))
			}
			time.Sleep(time.Second)
		}
		end(leader)
		return true
	}
}

func (w *world) killAgent(ctx context.Context, dice *rand.Rand) bool {
	namespace := w.namespaces[dice.IntN(len(w.namespaces))]
	for _, r := range w.live {
		r.lostAgent = r.lostAgent || r.namespace == namespace
	}
	return w.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "windlass-agent"}}, client.GracePeriodSeconds(0)) == nil
}

func (w *world) killGateway(_ context.Context, dice *rand.Rand) bool {
	w.cluster.StopGateway()
	time.Sleep(upTo(dice, 2*time.Second))
	w.must(w.cluster.StartGateway())
	return true
}

func (w *world) killAPIServer(context.Context, *rand.Rand) bool {
	w.must(w.cluster.RestartAPIServer())
	return true
}

// pods lists the pods of the runs under way that are in some state, and not being deleted.
func (w *world) pods(ctx context.Context, in func(*corev1.Pod) bool) (found []corev1.Pod) {
	for _, r := range w.live {
		var list corev1.PodList
		_ = w.List(ctx, &list, client.InNamespace(r.namespace), client.MatchingLabels{v1alpha1.LabelRun: r.name}) // then there are none to hit
		found = append(found, slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil || !in(&p) })...)
	}
	return found
}

// deleteFinishedPods excuses no outcome, though the manager may not have seen their ends.
func (w *world) deleteFinishedPods(ctx context.Context, _ *rand.Rand) (hit bool) {
	for _, finished := range w.pods(ctx, pod.IsTerminal) {
		w.noteDeletion(&finished)
		hit = w.deletePod(ctx, &finished) == nil || hit
	}
	return hit
}

// deletePodsUnseen lets pods end and go while the leader's watch on them stands still.
func (w *world) deletePodsUnseen(ctx context.Context, dice *rand.Rand) bool {
	leader := w.replicas.find(true)
	if leader == nil {
		return false
	}
	leader.lags.Store("pods", time.Now().Add(2*time.Second))
	time.Sleep(time.Second)
	defer time.Sleep(1500 * time.Millisecond)
	return w.deleteFinishedPods(ctx, dice)
}

// deletePodsBetweenLeaders lets pods end and go while a dead leader's lease lasts, and gives the next leader time to act.
func (w *world) deletePodsBetweenLeaders(ctx context.Context, dice *rand.Rand) bool {
	leader := w.replicas.find(true)
	if leader == nil || len(w.pods(ctx, unfinished)) == 0 {
		return false
	}
	leader.kill()
	time.Sleep(2 * time.Second)
	defer time.Sleep(6 * time.Second)
	return w.deleteFinishedPods(ctx, dice)
}

func unfinished(p *corev1.Pod) bool { return !pod.IsTerminal(p) }

func (w *world) deletePod(ctx context.Context, victim *corev1.Pod) error {
	return w.Delete(ctx, victim)
}

// evictPod does what a drain does.
func (w *world) evictPod(ctx context.Context, victim *corev1.Pod) error {
	return w.SubResource("eviction").Create(ctx, victim, &policyv1.Eviction{})
}

func stopRunningPod(stop func(*world, context.Context, *corev1.Pod) error) func(*world, context.Context, *rand.Rand) bool {
	return func(w *world, ctx context.Context, dice *rand.Rand) bool {
		running := w.pods(ctx, unfinished)
		if len(running) == 0 {
			return false
		}
		victim := &running[dice.IntN(len(running))]
		w.runs[victim.Labels[v1alpha1.LabelRun]].lostPod = true
		w.noteDeletion(victim)
		return stop(w, ctx, victim) == nil
	}
}

// noteDeletion tells the judge which attempt's pod a fault is about to delete.
func (w *world) noteDeletion(victim *corev1.Pod) {
	for _, variable := range victim.Spec.Containers[0].Env {
		if variable.Name == "KEY" {
			attempt := entry{key: variable.Value, attempt: int(runlog.AttemptOf(victim))}
			w.runs[victim.Labels[v1alpha1.LabelRun]].deletedPods.Insert(attemptOf(attempt))
		}
	}
}

func (w *world) list(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := w.List(ctx, &list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, err
}

func deletePart(kind string) func(*world, context.Context, *rand.Rand) bool {
	return func(w *world, ctx context.Context, dice *rand.Rand) bool {
		for _, i := range dice.Perm(len(w.live)) {
			r := w.live[i]
			parts, _ := w.list(ctx, v1alpha1.GroupVersion.WithKind(kind), client.InNamespace(r.namespace), client.MatchingLabels{v1alpha1.LabelRun: r.name})
			if parts = slices.DeleteFunc(parts, func(part metav1.PartialObjectMetadata) bool { return part.Finalizers == nil }); len(parts) > 0 {
				r.cut = true
				return w.Delete(ctx, &parts[dice.IntN(len(parts))]) == nil
			}
		}
		return false
	}
}

func (w *world) deleteRun(ctx context.Context, dice *rand.Rand) bool {
	if len(w.live) == 0 {
		return false
	}
	r := w.live[dice.IntN(len(w.live))]
	policy := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground}[dice.IntN(2)]
	r.cut = true
	r.gone = w.Delete(ctx, r.object(), client.PropagationPolicy(policy)) == nil
	return r.gone
}

func (w *world) deleteNamespace(ctx context.Context, dice *rand.Rand) bool {
	slot := dice.IntN(len(w.namespaces))
	w.empty(ctx, dice, w.namespaces[slot])
	w.namespaces[slot] = w.newNamespace(ctx)
	return true
}

// empty deletes a namespace, and does what the namespace controller would: the pods go first, and the rest in any order.
func (w *world) empty(ctx context.Context, dice *rand.Rand, name string) {
	for _, ended := range w.pods(ctx, pod.IsTerminal) {
		w.runs[ended.Labels[v1alpha1.LabelRun]].somePod = ended.Name
	}
	w.insist(ctx, func() error { return w.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}) })
	for _, r := range w.runs {
		if r.namespace == name {
			r.lostNamespace = true
		}
	}
	for _, r := range w.live {
		if r.namespace == name {
			r.cut, r.gone, r.lostAgent = true, true, true
		}
	}
	kinds := slices.Clone(made)
	dice.Shuffle(len(kinds)-1, func(i, j int) { kinds[i+1], kinds[j+1] = kinds[j+1], kinds[i+1] })
	for _, kind := range kinds {
		w.deleteAll(ctx, kind, name)
	}
}
