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

// Latest can be given in place of a run's name. It means the newest run of the namespace.
const Latest = "@latest"

// ListRuns returns the outermost runs in the cluster that match a filter, newest first.
func ListRuns(ctx context.Context, reader client.Reader, filter history.Filter) ([]v1alpha1.WorkflowRun, error) {
	if filter.Labels == nil {
		filter.Labels = labels.Everything()
	}
	var list v1alpha1.WorkflowRunList
	if err := reader.List(ctx, &list, client.InNamespace(filter.Namespace), onlyOutermost(filter.Labels)); err != nil {
		return nil, fmt.Errorf("listing the runs: %w", err)
	}
	runs := slices.DeleteFunc(list.Items, func(run v1alpha1.WorkflowRun) bool { return !filter.Matches(&run) })
	slices.SortStableFunc(runs, func(a, b v1alpha1.WorkflowRun) int { return NewestFirst(&a, &b) })
	return runs, nil
}

// onlyOutermost narrows a selector to the objects that are not the descendants of a run.
func onlyOutermost(selector labels.Selector) client.MatchingLabelsSelector {
	hasNoRun, _ := labels.NewRequirement(v1alpha1.LabelRun, selection.DoesNotExist, nil) // The key is valid.
	return client.MatchingLabelsSelector{Selector: selector.Add(*hasNoRun)}
}

// NewestFirst is a comparison function that sorts runs by descending creation time.
func NewestFirst(a, b *v1alpha1.WorkflowRun) int {
	return cmp.Or(
		b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		preciseStartTime(b).Compare(preciseStartTime(a)),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

// preciseStartTime orders runs that were created in the same second. A run that has not begun counts as the newest.
func preciseStartTime(run *v1alpha1.WorkflowRun) time.Time {
	if beganAt := run.Status.Round.BeganAt; beganAt != nil {
		return beganAt.Time
	}
	return run.CreationTimestamp.Add(time.Hour)
}

// FindRun returns the outermost run that the cluster has under a name, which may be Latest.
func FindRun(ctx context.Context, reader client.Reader, namespace, name string) (*v1alpha1.WorkflowRun, error) {
	if name == Latest {
		runs, err := ListRuns(ctx, reader, history.Filter{Namespace: namespace})
		if err != nil {
			return nil, err
		}
		if len(runs) == 0 {
			return nil, notFoundErrorf("namespace %s has no runs", namespace)
		}
		return &runs[0], nil
	}
	var run v1alpha1.WorkflowRun
	key := client.ObjectKey{Namespace: namespace, Name: trimResourcePrefix(name)}
	if err := getOrSuggest(ctx, reader, v1alpha1.KindWorkflowRun, key, &run); err != nil {
		return nil, err
	}
	if nesting := run.Spec.Nesting; nesting != nil && nesting.Root != "" {
		return nil, UserErrorf("%s is nested in the run %s: name that one", key.Name, nesting.Root)
	}
	return &run, nil
}

// trimResourcePrefix lets users pass a run's name as `-o name` prints it, as in workflowrun.windlass.dev/build.
func trimResourcePrefix(name string) string {
	return strings.TrimPrefix(name, "workflowrun."+v1alpha1.GroupVersion.Group+"/")
}

// FindWorkflow returns the Workflow that the cluster has under a name.
func FindWorkflow(ctx context.Context, reader client.Reader, namespace, name string) (*v1alpha1.Workflow, error) {
	var workflow v1alpha1.Workflow
	key := client.ObjectKey{Namespace: namespace, Name: name}
	err := getOrSuggest(ctx, reader, v1alpha1.KindWorkflow, key, &workflow)
	return &workflow, err
}

// getOrSuggest reads an object. If there is none, the error suggests a similar name.
func getOrSuggest(
	ctx context.Context, reader client.Reader, kind string, key client.ObjectKey, object client.Object,
) error {
	if validation.IsDNS1123Subdomain(key.Name) == nil {
		if err := reader.Get(ctx, key, object); !apierrors.IsNotFound(err) {
			return err
		}
	}
	existing, _ := ListNames(ctx, reader, kind, key.Namespace) // Without them, the error only lacks a suggestion.
	if nearest, ok := suggest.Nearest(key.Name, existing); ok {
		return notFoundErrorf("namespace %s has no %s %q: did you mean %q?", key.Namespace, kind, key.Name, nearest)
	}
	return notFoundErrorf("namespace %s has no %s %q: check the name and the namespace", key.Namespace, kind, key.Name)
}

// ListNames returns the names of a namespace's Workflows or outermost runs. It reads only their metadata.
func ListNames(ctx context.Context, reader client.Reader, kind, namespace string) ([]string, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	if err := reader.List(ctx, &list, client.InNamespace(namespace), onlyOutermost(labels.Everything())); err != nil {
		return nil, fmt.Errorf("listing the %ss: %w", kind, err)
	}
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return names, nil
}
