package listwatch

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// pageSize is small because a single object can be a megabyte large.
const pageSize = 50

// ListInPages lists objects for an informer without holding all of them in memory at once. It keeps what shrink
// returns for each object, and drops the object if that is nil.
//
// An informer streams its first list if the API server supports that. Otherwise it asks for the whole list in one
// response, and applies its transform only afterwards, which is what this function avoids. It always reads the latest
// state, because the API server ignores the page size of a request that accepts any resourceVersion.
func ListInPages(
	ctx context.Context, listPage pager.ListPageFunc, shrink func(runtime.Object) runtime.Object,
) (runtime.Object, error) {
	result := &metainternalversion.List{}
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := listPage(ctx, options)
		if err != nil {
			return nil, err
		}
		pageMeta, err := meta.ListAccessor(page)
		if err != nil {
			return nil, fmt.Errorf("reading the metadata of a list: %w", err)
		}
		// Each item is copied. A pointer into the page would keep the whole page in memory.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			if shrunk := shrink(item); shrunk != nil {
				result.Items = append(result.Items, shrunk)
			}
			return nil
		})
		result.ResourceVersion = pageMeta.GetResourceVersion()
		options.Continue = pageMeta.GetContinue()
		if err != nil || options.Continue == "" {
			return result, err
		}
	}
}

// ForEachMetadata lists the metadata of a kind's objects a page at a time, and calls visit for each object.
// The reader must be one that goes to the API server, since the cache does not support pages.
func ForEachMetadata(
	ctx context.Context, apiReader client.Reader, kind schema.GroupVersionKind,
	visit func(*metav1.PartialObjectMetadata) error, options ...client.ListOption,
) error {
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		pageOptions := append(slices.Clip(options), client.Limit(page.Limit), client.Continue(page.Continue))
		return &list, apiReader.List(ctx, &list, pageOptions...)
	})
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(*metav1.PartialObjectMetadata)
		object.SetGroupVersionKind(kind)
		return visit(object)
	})
}
