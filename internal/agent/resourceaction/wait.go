package resourceaction

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// judge makes content the value of `resource`, and reports whether the stage has succeeded with it.
func (s *session) judge(content map[string]any) (bool, error) {
	data, _ := json.Marshal(content) // it came as JSON
	value, err := expr.ParseJSON(data)
	if err != nil {
		return false, errored(v1alpha1.ReasonExpression, "%s cannot be read: %v", s.describe(), err)
	}
	s.vars = s.vars.WithResource(value)
	if s.FailureCondition != nil {
		switch holds, _, err := s.holds("failureCondition", *s.FailureCondition); {
		case err != nil:
			return false, err
		case holds:
			return false, failed(v1alpha1.ReasonResourceFailed, "failureCondition holds for %s: %s", s.judged(), *s.FailureCondition)
		}
	}
	if s.SuccessCondition == nil {
		return true, nil
	}
	holds, lacking, err := s.holds("successCondition", *s.SuccessCondition)
	if s.awaited = "successCondition to hold for " + s.judged(); lacking != "" {
		s.awaited += ", in which " + lacking + " is absent"
	}
	return holds, err
}

func (s *session) judged() string {
	if s.subject.Selector != "" {
		return "the list of " + s.describe()
	}
	return s.describe()
}

func (s *session) judgeAll(items []*unstructured.Unstructured) (bool, error) {
	slices.SortFunc(items, func(a, b *unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	contents := make([]map[string]any, len(items))
	for i, item := range items {
		contents[i] = item.Object
	}
	return s.judge(map[string]any{"items": contents})
}

// holds evaluates a condition. What the object lacks may yet come; what the rest of the scope lacks will not.
func (s *session) holds(field string, condition v1alpha1.Condition) (holds bool, lacking string, _ error) {
	holds, err := s.vars.EvalCondition(condition)
	absent, isAbsent := errors.AsType[*expr.AbsentError](err)
	switch {
	case err == nil:
		return holds, "", nil
	case isAbsent && !slices.ContainsFunc(settled, func(prefix string) bool { return strings.HasPrefix(absent.Path, prefix) }):
		return false, absent.Path, nil
	case strings.Contains(err.Error(), "index out of bounds"), strings.Contains(err.Error(), "out of range in list"):
		return false, "an entry of a list", nil
	}
	return false, "", errored(v1alpha1.ReasonExpression, "%s: %v", field, err)
}

var settled = []string{"params.", "stages.", "run.", "item.", "last."}

// awaitOne judges each version of an object after the known one, so it sees one that succeeds and is
// then deleted at once. If none is known, it first waits for the object to exist.
func (s *session) awaitOne(ctx context.Context, known *unstructured.Unstructured) error {
	var uid types.UID
	if known != nil {
		uid = known.GetUID()
	} else {
		s.awaited = s.describe() + " to exist"
	}
	deleted := failed(v1alpha1.ReasonResourceMissing, "%s was deleted before successCondition held", s.describe())
	return s.until(ctx, known, nil, func(event watch.Event) (bool, error) {
		object := event.Object.(*unstructured.Unstructured)
		if uid = cmp.Or(uid, object.GetUID()); object.GetUID() != uid {
			return false, deleted
		}
		done, err := s.judge(object.Object)
		if !done && err == nil && event.Type == watch.Deleted {
			err = deleted
		}
		return done, err
	})
}

// awaitAll judges all of the subject's objects together, whenever they have changed.
func (s *session) awaitAll(ctx context.Context, judge func([]*unstructured.Unstructured) (bool, error)) error {
	var (
		store  cache.Store
		judged map[runtime.Object]bool
	)
	look := func() (bool, error) {
		var items []*unstructured.Unstructured
		judged = map[runtime.Object]bool{}
		for _, stored := range store.List() {
			item := stored.(*unstructured.Unstructured)
			items, judged[item] = append(items, item), true
		}
		return judge(items)
	}
	return s.until(ctx, nil, func(synced cache.Store) (bool, error) {
		store = synced
		return look()
	}, func(event watch.Event) (bool, error) {
		// The store runs ahead of the events, the first of which repeat all that it holds.
		if judged[event.Object] && event.Type != watch.Deleted {
			return false, nil
		}
		return look()
	})
}

// until watches the subject, from the known object on if there is one. The watch resumes after a lost
// connection, and lists again if it has fallen too far behind.
// Only an answer that would be the same the next time ends it.
func (s *session) until(ctx context.Context, known *unstructured.Unstructured, synced watchtools.PreconditionFunc, changed watchtools.ConditionFunc) error {
	fmt.Println("waiting for", s.awaited)
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		if options.LabelSelector = s.subject.Selector; s.subject.Selector == "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.subject.Name).String()
		}
		// Any version would do for an informer, even one from before the action.
		if options.ResourceVersion == "0" {
			options.ResourceVersion = ""
		}
		return options
	}
	note := func(err error) error {
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
			end(err)
		}
		return err
	}
	_, err := watchtools.UntilWithSync(ctx, listThenWatch{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			if known != nil {
				list := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*known}}
				list.SetResourceVersion(known.GetResourceVersion())
				known = nil
				return list, nil
			}
			list, err := s.client.List(ctx, narrow(options))
			return list, note(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			watcher, err := s.client.Watch(ctx, narrow(options))
			return watcher, note(err)
		},
	}}, &unstructured.Unstructured{}, synced, changed)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// listThenWatch keeps an informer from streaming its first list, which would start it from the present.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }
