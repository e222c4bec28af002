package runtree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Latest stands for the name of the newest run.
const Latest = "@latest"

// ListRuns returns the runs that a filter takes, newest first.
func ListRuns(ctx context.Context, reader client.Reader, filter history.Filter) ([]v1alpha1.WorkflowRun, error) {
	outermost, _ := labels.NewRequirement(v1alpha1.LabelRun, selection.DoesNotExist, nil) // the key is valid
	if filter.Labels == nil {
		filter.Labels = labels.Everything()
	}
	var list v1alpha1.WorkflowRunList
	err := reader.List(ctx, &list, client.InNamespace(filter.Namespace), client.MatchingLabelsSelector{Selector: filter.Labels.Add(*outermost)})
	if err != nil {
		return nil, fmt.Errorf("listing the runs: %w", err)
	}
	runs := slices.DeleteFunc(list.Items, func(run v1alpha1.WorkflowRun) bool { return !filter.Matches(&run) })
	slices.SortStableFunc(runs, func(a, b v1alpha1.WorkflowRun) int { return NewestFirst(&a, &b) })
	return runs, nil
}

// NewestFirst orders runs.
func NewestFirst(a, b *v1alpha1.WorkflowRun) int {
	return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), began(b).Compare(began(a)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// began orders the runs of one second.
func began(run *v1alpha1.WorkflowRun) time.Time {
	if at := run.Status.Round.BeganAt; at != nil {
		return at.Time
	}
	return run.CreationTimestamp.Add(time.Hour)
}

// FindRun returns the outermost run of a name, which may be Latest.
func FindRun(ctx context.Context, reader client.Reader, namespace, name string) (*v1alpha1.WorkflowRun, error) {
	if name == Latest {
		runs, err := ListRuns(ctx, reader, history.Filter{Namespace: namespace})
		if err == nil && len(runs) == 0 {
			err = absent("namespace %s has no runs", namespace)
		}
		if err != nil {
			return nil, err
		}
		return &runs[0], nil
	}
	var run v1alpha1.WorkflowRun
	name = bareName(name)
	if err := find(ctx, reader, v1alpha1.KindWorkflowRun, client.ObjectKey{Namespace: namespace, Name: name}, &run); err != nil {
		return nil, err
	}
	if nesting := run.Spec.Nesting; nesting != nil && nesting.Root != "" {
		return nil, UserErrorf("%s is nested in the run %s: name that one", name, nesting.Root)
	}
	return &run, nil
}

// bareName takes a name as `-o name` prints it too.
func bareName(name string) string {
	return strings.TrimPrefix(name, "workflowrun."+v1alpha1.GroupVersion.Group+"/")
}

// FindWorkflow returns the Workflow of a name.
func FindWorkflow(ctx context.Context, reader client.Reader, namespace, name string) (*v1alpha1.Workflow, error) {
	var workflow v1alpha1.Workflow
	return &workflow, find(ctx, reader, v1alpha1.KindWorkflow, client.ObjectKey{Namespace: namespace, Name: name}, &workflow)
}

func find(ctx context.Context, reader client.Reader, kind string, key client.ObjectKey, object client.Object) error {
	if validation.IsDNS1123Subdomain(key.Name) == nil {
		if err := reader.Get(ctx, key, object); !apierrors.IsNotFound(err) {
			return err
		}
	}
	known, _ := ListNames(ctx, reader, kind, key.Namespace) // they are only for the advice
	if nearest, ok := suggest.Nearest(key.Name, known); ok {
		return absent("namespace %s has no %s %q: did you mean %q?", key.Namespace, kind, key.Name, nearest)
	}
	return absent("namespace %s has no %s %q: check the name and the namespace", key.Namespace, kind, key.Name)
}

// ListNames lists a namespace's Workflows or outermost runs, without reading more than their metadata.
func ListNames(ctx context.Context, reader client.Reader, kind, namespace string) (found []string, err error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	outermost, _ := labels.Parse("!" + v1alpha1.LabelRun) // the key is valid
	err = reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: outermost})
	for _, item := range list.Items {
		found = append(found, item.Name)
	}
	return found, err
}
