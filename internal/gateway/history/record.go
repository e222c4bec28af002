// Package history is what the gateway and its clients agree on about recorded runs: the form of a
// record, and how a page of them is asked for.
package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

const (
	// version is that of a record's format.
	version = 1
	// atOnce is how many of a run's objects are in memory while it is recorded.
	atOnce = 200
)

// Record is a finished run with all that it has made, but for pods and TaskSets.
type Record struct {
	Run *v1alpha1.WorkflowRun
	// Revision has the run's definitions, if they are large.
	Revision *appsv1.ControllerRevision
	Stages   []*v1alpha1.Stage
	Nested   []*v1alpha1.WorkflowRun
}

// line is one line of a record, which is JSON compressed with zstd. The first has Version and Run,
// and each of the others one object.
type line struct {
	Version  int                        `json:"version,omitempty"`
	Run      *v1alpha1.WorkflowRun      `json:"run,omitempty"`
	Revision *appsv1.ControllerRevision `json:"revision,omitempty"`
	Stage    *v1alpha1.Stage            `json:"stage,omitempty"`
	Nested   *v1alpha1.WorkflowRun      `json:"nested,omitempty"`
}

// An encoder's tables take longer to make and to collect than a small record takes to write.
var encoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true)) // the options are valid
	return encoder
}}

// Write writes the record of a run, as it reads the run's objects from the cluster. It changes the run.
// A run that was deleted before it ended is recorded as Cancelled, and so is all that was still under way in it.
func Write(ctx context.Context, w io.Writer, cluster client.Reader, run *v1alpha1.WorkflowRun) error {
	packed := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(packed)
	packed.Reset(w)
	out := writer{lines: json.NewEncoder(packed)}
	out.lines.SetEscapeHTML(false)
	interrupted, end := !run.Status.Phase.Ended(), FinishedAt(run)
	cancelRun(run, end)
	dropNextRerun(run)
	out.put(run, line{Version: version, Run: run})
	if frozen := run.Status.Frozen; frozen != nil && frozen.Revision != "" {
		revision, err := findRevision(ctx, cluster, run, frozen.Revision)
		if err != nil {
			return err
		}
		if revision != nil {
			out.put(revision, line{Revision: revision})
		}
	}
	nests := false
	err := pages(ctx, cluster, run, func(page *v1alpha1.StageList) {
		for i := range page.Items {
			stage := &page.Items[i]
			if interrupted {
				cancelStage(stage, end)
			}
			out.put(stage, line{Stage: stage})
			nests = nests || stage.Spec.Origin.Graph != nil
		}
	})
	if err == nil && nests {
		err = pages(ctx, cluster, run, func(page *v1alpha1.WorkflowRunList) {
			for i := range page.Items {
				nested := &page.Items[i]
				if interrupted {
					cancelRun(nested, end)
				}
				out.put(nested, line{Nested: nested})
			}
		})
	}
	return errors.Join(err, out.err, packed.Close())
}

// writer keeps its first error.
type writer struct {
	lines *json.Encoder
	err   error
}

func (w *writer) put(object client.Object, holding line) {
	object.SetManagedFields(nil)
	object.SetFinalizers(nil)
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	if w.err == nil {
		w.err = w.lines.Encode(holding)
	}
}

// pages lists one kind of what a run has made.
func pages[T any, List interface {
	*T
	client.ObjectList
}](ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun, visit func(List)) error {
	family := client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(run.Name)}
	page := List(new(T))
	err := listAsOf(ctx, cluster, run, page, family, client.Limit(atOnce))
	for err == nil {
		visit(page)
		next := client.Continue(page.GetContinue())
		if next == "" {
			return nil
		}
		page = new(T)
		err = cluster.List(ctx, page, client.InNamespace(run.Namespace), family, client.Limit(atOnce), next)
	}
	return err
}

// findRevision returns one of a run's ControllerRevisions, or nil.
func findRevision(
	ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun, name string,
) (*appsv1.ControllerRevision, error) {
	var found appsv1.ControllerRevisionList
	if err := listAsOf(ctx, cluster, run, &found, client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, fmt.Errorf("reading ControllerRevision %s: %w", name, err)
	}
	if len(found.Items) == 0 {
		return nil, nil
	}
	return &found.Items[0], nil
}

// listAsOf lists objects of a run's namespace as they were when the run was last written. A deletion in the foreground
// removes a run's objects at once, whatever finalizers the run has, and the API server remembers them for some
// minutes. If it cannot answer for that time, the list has the objects as they are now.
func listAsOf(
	ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun,
	list client.ObjectList, options ...client.ListOption,
) error {
	options = append(options, client.InNamespace(run.Namespace))
	then := &client.ListOptions{Raw: &metav1.ListOptions{
		ResourceVersion: run.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	}}
	if cluster.List(ctx, list, append(options, then)...) == nil {
		return nil
	}
	return cluster.List(ctx, list, options...)
}

// Read reads a whole record.
func Read(r io.Reader) (*Record, error) {
	record := &Record{}
	run, err := scan(r, func(next line) {
		switch {
		case next.Stage != nil:
			record.Stages = append(record.Stages, next.Stage)
		case next.Nested != nil:
			record.Nested = append(record.Nested, next.Nested)
		case next.Revision != nil:
			record.Revision = next.Revision
		}
	})
	if err != nil {
		return nil, err
	}
	record.Run = run
	return record, nil
}

// ReadRun reads only the run at the start of a record.
func ReadRun(r io.Reader) (*v1alpha1.WorkflowRun, error) { return scan(r, nil) }

// scan returns the run at the start of a record. Unless visit is nil, it is called with each of the other lines.
func scan(r io.Reader, visit func(line)) (*v1alpha1.WorkflowRun, error) {
	unpacked, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer unpacked.Close()
	lines, first := json.NewDecoder(unpacked), line{}
	if err := lines.Decode(&first); err != nil {
		return nil, fmt.Errorf("reading a record: %w", err)
	}
	if first.Version != version || first.Run == nil {
		return nil, fmt.Errorf("the record has format %d, and this program knows only %d: use a later Windlass", first.Version, version)
	}
	for visit != nil {
		var next line
		err := lines.Decode(&next)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("reading the record of %s: %w", first.Run.Name, err)
		}
		visit(next)
	}
	return first.Run, nil
}
