// Package runtree decides how a run is read from outside: as a tree of stages, items and nested
// runs, with the causes of its waits and failures, and its artifacts. It prints nothing.
package runtree

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// Snapshot is an outermost run with its Stages and nested runs. Those are found by names that come
// from their owners' UIDs, so what an earlier run of the same name has left is never taken for its own.
type Snapshot struct {
	Run *v1alpha1.WorkflowRun
	// Program is what the run has frozen. Without it, the tree has the stages in the runs' summaries.
	Program *compile.Program
	// FromHistory is true if it comes from history.
	FromHistory bool

	runs   map[string]*v1alpha1.WorkflowRun
	stages map[string]*v1alpha1.Stage
}

// NewSnapshot returns a snapshot that holds only the run.
func NewSnapshot(run *v1alpha1.WorkflowRun) *Snapshot {
	return &Snapshot{Run: run, runs: map[string]*v1alpha1.WorkflowRun{}, stages: map[string]*v1alpha1.Stage{}}
}

// DescendantLabels selects all that a run has made.
func DescendantLabels(run *v1alpha1.WorkflowRun) client.MatchingLabels {
	return client.MatchingLabels{v1alpha1.LabelRun: names.LabelValue(run.Name)}
}

// LoadFromCluster reads what a run has made.
func LoadFromCluster(ctx context.Context, reader client.Reader, run *v1alpha1.WorkflowRun) (*Snapshot, error) {
	var (
		runs   v1alpha1.WorkflowRunList
		stages v1alpha1.StageList
	)
	for _, list := range []client.ObjectList{&runs, &stages} {
		if err := reader.List(ctx, list, client.InNamespace(run.Namespace), DescendantLabels(run)); err != nil {
			return nil, fmt.Errorf("reading the stages of %s: %w", run.Name, err)
		}
	}
	s := NewSnapshot(run)
	for i := range runs.Items {
		s.Put(&runs.Items[i])
	}
	for i := range stages.Items {
		s.Put(&stages.Items[i])
	}
	s.Compile(ctx, reader)
	return s, nil
}

// Compile sets Program. It leaves that nil if the definitions cannot be had: a run whose own are gone is still worth reading.
func (s *Snapshot) Compile(ctx context.Context, reader client.Reader) {
	if s.Run.Status.Frozen != nil {
		s.adopt(definitions.ReadFrozen(ctx, reader, s.Run))
	}
}

func (s *Snapshot) adopt(definitions compile.Definitions, err error) {
	if err == nil && definitions.Workflow != nil {
		s.Program, _ = compile.NewCache().Workflow(definitions, field.NewPath("workflow"))
	}
}

// Put adds a run or a Stage, or replaces it.
func (s *Snapshot) Put(object client.Object) {
	switch object := object.(type) {
	case *v1alpha1.Stage:
		s.stages[object.Name] = object
	case *v1alpha1.WorkflowRun:
		if object.UID == s.Run.UID {
			s.Run = object
		} else {
			s.runs[object.Name] = object
		}
	}
}

// LiveSnapshot is a snapshot that one goroutine keeps current while others read it.
type LiveSnapshot struct {
	mutex    sync.Mutex
	reader   client.Reader
	snapshot *Snapshot
	compiled bool
}

// NewLiveSnapshot begins with a snapshot, which is then its own.
func NewLiveSnapshot(reader client.Reader, snapshot *Snapshot) *LiveSnapshot {
	return &LiveSnapshot{reader: reader, snapshot: snapshot, compiled: snapshot.Program != nil}
}

// Put records a change. An object that is deleted stays as it was last seen.
func (m *LiveSnapshot) Put(object client.Object) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.snapshot.Put(object)
}

// Read calls read with the tree as it is now. The nodes must not be kept.
func (m *LiveSnapshot) Read(ctx context.Context, read func(root *Node)) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.compiled && m.snapshot.Run.Status.Frozen != nil {
		m.compiled = true
		m.snapshot.Compile(ctx, m.reader)
	}
	read(m.snapshot.Root())
}
