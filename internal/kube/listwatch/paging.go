// Package listwatch lists objects for an informer without holding all of them in memory at once.
//
// An informer streams its first list where the API server supports that. Otherwise it asks for the whole list in one
// answer, and applies its transform only afterwards.
package listwatch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
)

// pageSize is small because a single object may have a megabyte.
const pageSize = 50

// ListInPages returns what shrink keeps of each object, which is nothing if it returns nil.
// It always reads the latest state, because the API server ignores the page size when any version will do.
func ListInPages(
	ctx context.Context, list pager.ListPageFunc, shrink func(runtime.Object) runtime.Object,
) (runtime.Object, error) {
	kept := &metainternalversion.List{}
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		// Each item is copied, or one that is kept would keep its whole page in memory.
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			if shrunk := shrink(item); shrunk != nil {
				kept.Items = append(kept.Items, shrunk)
			}
			return nil
		})
		kept.ResourceVersion = position.GetResourceVersion()
		options.Continue = position.GetContinue()
		if err != nil || options.Continue == "" {
			return kept, err
		}
	}
}
