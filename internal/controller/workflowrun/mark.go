package workflowrun

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/workload"
)

// mark records in the metadata of an outermost run that it starts, and reports whether that is stored.
// A backup keeps the metadata and loses the status, so nothing may start before this.
func (p *reconcileState) mark(ctx context.Context) (bool, error) {
	if uid, _ := v1alpha1.StartedAs(p.run); p.run != p.root || uid == p.run.UID {
		return true, nil
	}
	changes := metav1.ObjectMeta{Annotations: backup.RunAnnotations(p.run), Finalizers: p.finalizers()}
	marked, err := restore.PatchMetadata(ctx, p.clients.Client, p.run, changes)
	if err == nil {
		p.run.Finalizers = changes.Finalizers
		p.stale = !marked
		return marked, nil
	}
	refusal, final := workload.ClassifyCreateError(err)
	if !final {
		return false, err
	}
	p.abort(refusal.Reason, errors.New("recording its start in an annotation: "+refusal.Message))
	return false, nil
}
