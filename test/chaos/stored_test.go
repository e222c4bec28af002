//go:build chaos

package chaos

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/gateway/retention"
	"windlass.dev/windlass/internal/gateway/server"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
)

// recorded is what a user can read of a run once it has been deleted.
type recorded struct {
	status v1alpha1.WorkflowRunStatus
	// lines holds the lines of all its archived logs.
	lines sets.Set[string]
}

// readHistory reads, as the command line does, all that the namespaces in use show of their deleted runs.
func (w *world) readHistory(ctx context.Context) map[types.UID]recorded {
	core, err := corev1client.NewForConfig(w.cluster.Config)
	w.must(err)
	past := proxyclient.New(w.cluster.Config, core, proxyclient.DefaultNamespace)
	found := map[types.UID]recorded{}
	for _, namespace := range w.namespaces {
		summaries, _, err := runtree.ListRecordedRuns(ctx, past, history.Query{Filter: history.Filter{Namespace: namespace}})
		w.must(err)
		for _, summary := range summaries {
			seen, err := runtree.LoadFromHistory(ctx, past, namespace, string(summary.UID), errors.New("a listed record is missing"))
			w.must(err)
			found[summary.UID] = recorded{status: seen.Run.Status, lines: w.readLogs(ctx, past, seen)}
		}
	}
	for _, r := range w.runs {
		if r.lostNamespace && slices.Contains(w.namespaces, r.namespace) && r.somePod != "" {
			shelf := workload.RunStorageScope(v1alpha1.InheritedSettings{Root: r.name, RootUID: r.uid})
			if log, _ := past.OpenLog(ctx, r.namespace, shelf, r.somePod, v1alpha1.MainContainer); log != nil {
				w.must(log.Close())
				found[r.uid] = recorded{}
			}
		}
	}
	return found
}

func (w *world) readLogs(ctx context.Context, past *proxyclient.Client, seen *runtree.Snapshot) sets.Set[string] {
	lines := sets.New[string]()
	logs, err := runlog.NewReader(ctx, w.Client, seen, nil, nil, past.OpenLog)
	w.must(err)
	for node := range seen.Root().All() {
		w.must(logs.Read(ctx, node, runlog.Query{}, &runlog.Summary{}, func(_ runlog.Source, line string) { lines.Insert(line) }))
	}
	return lines
}

// checkHistory holds history and the archived logs against the runs and the record of side effects.
func (j *judge) checkHistory(found map[types.UID]recorded) {
	for _, r := range j.runs {
		kept, has := found[r.uid]
		known := r.status
		if r.restored {
			known = v1alpha1.WorkflowRunStatus{}
			if r.beforeRestore != nil {
				known = *r.beforeRestore
			}
		}
		switch {
		case r.lostNamespace && has:
			j.objects("run %s of a deleted namespace can be read in the next namespace of that name", r.name)
		case r.lostNamespace:
		case !has && r.started:
			j.objects("run %s has no record", r.name)
		case !has:
		case !kept.status.Phase.Ended():
			j.objects("the record of run %s shows no end: %v", r.name, kept.status.State)
		case known.Phase.Ended() && !sameOutcome(known, kept.status):
			j.objects("the record of run %s shows %v, but it ended as %v", r.name, kept.status.State, known.State)
		case r.restored && r.status.Reason != v1alpha1.ReasonRestored && !r.gone && !sameOutcome(r.status, kept.status):
			j.objects("run %s was restored as %v, but its record shows %v", r.name, r.status.State, kept.status.State)
		}
	}
	for _, e := range j.record {
		r := j.runOf(e.key)
		if e.event != "out" || e.isCall() || r.lostNamespace || r.cut || r.deletedPods.Has(attemptOf(e)) {
			continue
		}
		if !found[r.uid].lines.Has(attemptOf(e)) {
			j.objects("the log of %s was lost", attemptOf(e))
		}
	}
}

func sameOutcome(a, b v1alpha1.WorkflowRunStatus) bool {
	return a.State == b.State && fmt.Sprint(a.Outputs) == fmt.Sprint(b.Outputs)
}

// awaitSweep requires that the artifacts of deleted runs go with the next sweep, which a restart of the gateway
// brings forward. All other files must go once their time is up.
func (w *world) awaitSweep(ctx context.Context, j *judge) {
	clock := clocktesting.NewFakeClock(time.Now())
	w.cluster.StopGateway()
	w.must(w.cluster.StartGateway(func(_ *rest.Config, options *server.Options) { options.Clock = clock }))
	w.awaitNoFile(ctx, j, "after its run had been deleted", func() {}, func(key keys.Key) bool {
		return key.Class == keys.Blob && !w.runs[key.Owner.Name].lostNamespace
	})
	w.awaitNoFile(ctx, j, "after its time was up", func() { clock.Step(retention.GracePeriod) }, func(key keys.Key) bool {
		return key.Class != keys.Foreign
	})
}

func (w *world) awaitNoFile(ctx context.Context, j *judge, when string, between func(), unwanted func(keys.Key) bool) {
	var left []string
	dir := w.cluster.GatewayDir()
	err := wait.PollUntilContextTimeout(ctx, pause, patience, true, func(context.Context) (bool, error) {
		between()
		left = nil
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			relative, err := filepath.Rel(dir, path)
			if key, _ := keys.ParsePath(relative); unwanted(keys.Parse(key)) {
				left = append(left, relative)
			}
			return err
		})
		return err == nil && left == nil, nil // after an error, a folder has gone during the walk
	})
	if err != nil {
		j.objects("files were left %s: %v", when, left)
	}
}
