package listwatch

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ForEachMetadata goes over the metadata of a kind's objects as the API server has them, a page at a time.
func ForEachMetadata(ctx context.Context, live client.Reader, kind schema.GroupVersionKind, do func(*metav1.PartialObjectMetadata) error, options ...client.ListOption) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		return &list, live.List(ctx, &list, append(slices.Clip(options), client.Limit(page.Limit), client.Continue(page.Continue))...)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		listed := item.(*metav1.PartialObjectMetadata)
		listed.SetGroupVersionKind(kind)
		return do(listed)
	})
}
