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

// sight is a run as a request sees it.
type sight struct {
	*runtree.Snapshot
	// incomplete says why it has only the summaries of its stages.
	incomplete error
	// earlier is true of a round that a rerun has replaced.
	earlier bool
}

// look finds the run of a request as inspect.Look does, but from what is watched or remembered.
func (s *Server) look(r *http.Request) (sight, error) {
	ctx, namespace, name := r.Context(), r.PathValue("namespace"), r.PathValue("name")
	run, err := s.current(ctx, namespace, name)
	if err != nil {
		return sight{}, err
	}
	if run == nil {
		seen, err := s.recall(ctx, namespace, name)
		if err != nil {
			return sight{}, err
		}
		if run, err = s.current(ctx, namespace, seen.Run.Name); run == nil || run.UID != seen.Run.UID {
			return sight{Snapshot: seen}, err
		}
	}
	if v1alpha1.IsRestored(run) {
		if recorded, _ := s.recall(ctx, namespace, run.Name); recorded != nil && recorded.FromHistory {
			return sight{Snapshot: recorded}, nil
		}
	}
	seen, err := s.live.Snapshot(ctx, run)
	if err != nil && !apierrors.IsForbidden(err) {
		return sight{}, err
	}
	if err != nil && run.IsFinished() {
		if recorded, _ := s.recall(ctx, namespace, string(run.UID)); recorded != nil && recorded.FromHistory {
			return sight{Snapshot: recorded}, nil
		}
	}
	if frozen := run.Status.Frozen; frozen != nil {
		seen.Program, _ = remember(s, "program "+frozen.Hash, time.Hour, func() (*compile.Program, error) {
			if seen.Compile(ctx, s.Client); seen.Program == nil {
				return nil, errors.ErrUnsupported
			}
			return seen.Program, nil
		})
	}
	return sight{Snapshot: seen, incomplete: err}, nil
}

// current returns the outermost run that the cluster has under a name, or nil.
func (s *Server) current(ctx context.Context, namespace, name string) (*v1alpha1.WorkflowRun, error) {
	var run v1alpha1.WorkflowRun
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &run); err != nil || run.Labels[v1alpha1.LabelRun] != "" {
		return nil, client.IgnoreNotFound(err)
	}
	return &run, nil
}

// recall does not remember a run for long, since a later one may take its name.
func (s *Server) recall(ctx context.Context, namespace, name string) (*runtree.Snapshot, error) {
	return remember(s, fmt.Sprint("run ", namespace, "/", name), 2*calm, func() (*runtree.Snapshot, error) {
		return runtree.FindSnapshot(ctx, s.Client, s.Gateway, namespace, name)
	})
}

// find returns the one stage or item that has a path, or for none the root.
func find(root *runtree.Node, path string) (*runtree.Node, error) {
	pattern, err := runtree.ParsePattern(path)
	if err != nil {
		return nil, err
	}
	switch nodes, _, err := pattern.Find(root); {
	case err != nil:
		return nil, err
	case len(nodes) == 0:
		return nil, runtree.UserErrorf("%s has not begun", path)
	case len(nodes) > 1:
		return nil, runtree.UserErrorf("%s is in each item of a loop: choose one, such as %s", path, nodes[0].Path)
	default:
		return nodes[0], nil
	}
}
