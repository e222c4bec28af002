package ui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/view/runtree"
)

// loadedRun is the run that a request is about, with its Stages and nested runs.
type loadedRun struct {
	*runtree.Snapshot
	// childrenErr is set if the user may not read the run's children. Only the summaries in its status can be shown.
	childrenErr error
	// isEarlierRound is true if this is a round that a rerun has replaced.
	isEarlierRound bool
}

// loadRun loads the latest round of the run that a request's path names, by its name or its UID.
//
// It follows the same rules as runtree.FindSnapshot. But a page is requested every second, so it takes the children
// from watches, and caches what comes from history.
func (s *Server) loadRun(r *http.Request) (loadedRun, error) {
	ctx := r.Context()
	namespace, name := r.PathValue("namespace"), r.PathValue("name")
	run, err := s.getOutermostRun(ctx, namespace, name)
	if err != nil {
		return loadedRun{}, err
	}
	if run != nil {
		return s.loadFromCluster(ctx, run)
	}

	snapshot, err := s.findCachedSnapshot(ctx, namespace, name)
	if err != nil {
		return loadedRun{}, err
	}
	// If the name was a UID, the cluster may still have the run under its real name.
	run, err = s.getOutermostRun(ctx, namespace, snapshot.Run.Name)
	if err != nil {
		return loadedRun{}, err
	}
	if run == nil || run.UID != snapshot.Run.UID {
		return loadedRun{Snapshot: snapshot}, nil
	}
	return s.loadFromCluster(ctx, run)
}

// loadFromCluster loads the children of a run that is in the cluster. It uses the run's record instead where that has
// more to show.
func (s *Server) loadFromCluster(ctx context.Context, run *v1alpha1.WorkflowRun) (loadedRun, error) {
	if v1alpha1.IsRestored(run) {
		if original := s.findRecord(ctx, run.Namespace, run.Name); original != nil {
			return loadedRun{Snapshot: original}, nil
		}
	}
	snapshot, childrenErr := s.watches.Snapshot(ctx, run)
	if childrenErr != nil && !apierrors.IsForbidden(childrenErr) {
		return loadedRun{}, childrenErr
	}
	if childrenErr != nil && run.IsFinished() {
		// A user who may not list Stages may still be allowed to read history.
		if record := s.findRecord(ctx, run.Namespace, string(run.UID)); record != nil {
			return loadedRun{Snapshot: record}, nil
		}
	}
	s.attachProgram(ctx, snapshot)
	return loadedRun{Snapshot: snapshot, childrenErr: childrenErr}, nil
}

var errNotCompiled = errors.New("the run's definitions could not be compiled")

// attachProgram sets the snapshot's Program, unless the run has no definitions yet or they cannot be compiled. Frozen
// definitions never change, so the program is cached by their hash.
func (s *Server) attachProgram(ctx context.Context, snapshot *runtree.Snapshot) {
	frozen := snapshot.Run.Status.Frozen
	if frozen == nil {
		return
	}
	snapshot.Program, _ = getOrBuild(s, "program "+frozen.Hash, time.Hour, func() (*compile.Program, error) {
		snapshot.Compile(ctx, s.Client)
		if snapshot.Program == nil {
			return nil, errNotCompiled // The error keeps the failure out of the cache.
		}
		return snapshot.Program, nil
	})
}

// getOutermostRun returns the run that has a name in the cluster. It returns nil if there is none, or if it is nested.
func (s *Server) getOutermostRun(ctx context.Context, namespace, name string) (*v1alpha1.WorkflowRun, error) {
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	var run v1alpha1.WorkflowRun
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &run)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading run %s: %w", name, err)
	}
	if err != nil || run.Labels[v1alpha1.LabelRun] != "" {
		return nil, nil //nolint:nilerr // The only error that gets here is NotFound.
	}
	return &run, nil
}

// findCachedSnapshot is runtree.FindSnapshot with a cache. The result is cached only briefly, because a later run may
// take the same name.
func (s *Server) findCachedSnapshot(ctx context.Context, namespace, name string) (*runtree.Snapshot, error) {
	return getOrBuild(s, "run "+namespace+"/"+name, 2*slowRefresh, func() (*runtree.Snapshot, error) {
		return runtree.FindSnapshot(ctx, s.Client, s.Gateway, namespace, name)
	})
}

// findRecord returns a run from history. It returns nil if history does not have the run or cannot be read.
func (s *Server) findRecord(ctx context.Context, namespace, name string) *runtree.Snapshot {
	snapshot, _ := s.findCachedSnapshot(ctx, namespace, name)
	if snapshot == nil || !snapshot.FromHistory {
		return nil
	}
	return snapshot
}

// findNode returns the one stage or item at a path. For the empty path it returns the root.
func findNode(root *runtree.Node, nodePath string) (*runtree.Node, error) {
	pattern, err := runtree.ParsePattern(nodePath)
	if err != nil {
		return nil, err
	}
	nodes, _, err := pattern.Find(root)
	switch {
	case err != nil:
		return nil, err
	case len(nodes) == 0:
		return nil, runtree.UserErrorf("%s has not begun", nodePath)
	case len(nodes) > 1:
		return nil, runtree.UserErrorf("%s is in each item of a loop: choose one, such as %s", nodePath, nodes[0].Path)
	}
	return nodes[0], nil
}
