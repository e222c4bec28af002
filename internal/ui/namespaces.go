package ui

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/internal/view/runtree"
)

// allNamespaces takes the place of a namespace in the URL of a list of all namespaces.
const allNamespaces = "*"

// validateNamespace checks the namespace in a request's path, if it has one.
func validateNamespace(r *http.Request) error {
	namespace := r.PathValue("namespace")
	isListOfAll := namespace == allNamespaces && r.PathValue("name") == ""
	if namespace == "" || isListOfAll || validation.IsDNS1123Label(namespace) == nil {
		return nil
	}
	return runtree.UserErrorf(
		"%.80q cannot be the name of a namespace: write lower-case letters, digits and hyphens", namespace)
}

// namespaceOfList returns the namespace that a list is for. It is empty for all namespaces.
func namespaceOfList(r *http.Request) string {
	if namespace := r.PathValue("namespace"); namespace != allNamespaces {
		return namespace
	}
	return metav1.NamespaceAll
}

// listNamespaces returns the namespaces to offer in the page's header. A user who may not list them gets none, and can
// still type a name.
func (s *Server) listNamespaces(ctx context.Context) []string {
	namespaceNames, _ := getOrBuild(s, "namespaces", time.Minute, func() ([]string, error) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
		err := s.Client.List(ctx, &list)
		if apierrors.IsForbidden(err) {
			return nil, nil // This result is cached, so that the request is not repeated for every page.
		}
		var namespaceNames []string
		for _, namespace := range list.Items {
			namespaceNames = append(namespaceNames, namespace.Name)
		}
		return namespaceNames, err
	})
	return namespaceNames
}
