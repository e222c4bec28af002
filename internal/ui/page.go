package ui

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// everywhere stands for all namespaces in an address.
	everywhere = "*"
	// patience bounds the making of a page, and the carrying out of an order.
	patience = 30 * time.Second
	// The pauses after which a page asks again.
	lively, calm = time.Second, 5 * time.Second
)

// The sections, as they are named in an address.
const (
	sectionRuns      = "runs"
	sectionWorkflows = "workflows"
	sectionHistory   = "history"
)

var errNoPage = errors.New("there is no page at this address")

// frame is what surrounds every page.
type frame struct {
	Title, Cluster string
	// Namespace is as in the address.
	Namespace  string
	Namespaces []string
	Section    string
	// Warning says why the page may be behind, or incomplete.
	Warning string
	Pause   time.Duration
}

type page[T any] struct {
	frame
	Content T
}

// failure is the content of a page that could not be made.
type failure struct{ Message, Advice string }

// templates are parsed when the first page is asked for, since no other command needs them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/frame.html", "templates/parts.html", "templates/graph.html"))
	pages := map[string]*template.Template{}
	for name, parts := range map[string][]string{
		"locked": nil, "problem": nil, "runs": nil, "workflows": nil, "workflow": nil, "run": {"templates/stage.html", "templates/timeline.html"},
	} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, append(parts, "templates/"+name+".html")...))
	}
	return pages
})

// show answers with the page that build makes, or else one that says why it could not.
func show[T any](s *Server, name string, build func(*http.Request, *frame) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		around := frame{Cluster: s.Cluster, Namespace: cmp.Or(r.PathValue("namespace"), s.Namespace), Namespaces: s.namespaces(ctx), Section: sectionRuns, Pause: lively}
		var content T
		err := checkNamespace(r)
		if err != nil {
			around.Namespace = s.Namespace
		} else {
			content, err = build(r.WithContext(ctx), &around)
		}
		if err == nil {
			render(w, r, http.StatusOK, name, page[T]{around, content})
			return
		}
		status, title, advice := diagnose(err)
		around.Title, around.Pause = title, calm
		render(w, r, status, "problem", page[failure]{around, failure{err.Error(), advice}})
	}
}

func checkNamespace(r *http.Request) error {
	namespace := r.PathValue("namespace")
	if namespace != "" && (namespace != everywhere || r.PathValue("name") != "") && validation.IsDNS1123Label(namespace) != nil {
		return runtree.UserErrorf("%.80q cannot be the name of a namespace: write lower-case letters, digits and hyphens", namespace)
	}
	return nil
}

// scope returns the namespace of a list, which is empty for all.
func scope(r *http.Request) string {
	if namespace := r.PathValue("namespace"); namespace != everywhere {
		return namespace
	}
	return ""
}

func diagnose(err error) (status int, title, advice string) {
	_, mistake := errors.AsType[runtree.UserError](err)
	refusal, _ := errors.AsType[*gatewayclient.ResponseError](err)
	switch {
	case gatewayclient.IsHistoryDisabled(err):
		return http.StatusNotFound, "No history", ""
	case errors.Is(err, errNoPage), runtree.IsNotFound(err), apierrors.IsNotFound(err):
		return http.StatusNotFound, "Not found", ""
	case apierrors.IsForbidden(err):
		return http.StatusForbidden, "Not allowed", "The UI has the rights of your kubeconfig. Choose another namespace, or ask for the role view in this one."
	case mistake, refusal != nil && refusal.Code == http.StatusBadRequest, apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsConflict(err):
		return http.StatusBadRequest, "This cannot be shown", ""
	}
	return http.StatusBadGateway, "Not available", "This page tries again by itself."
}

// render sends a page, unless the browser has the same one.
func render[T any](w http.ResponseWriter, r *http.Request, status int, name string, content page[T]) {
	var text bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&text, "frame", content); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	tag := fmt.Sprintf(`"%.16x"`, sha256.Sum256(text.Bytes()))
	if w.Header().Set("ETag", tag); status == http.StatusOK && r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // a browser that has left cannot be told
}

// send answers with what write writes. That returns an error only if it has written nothing.
func send(write func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := checkNamespace(r)
		if err == nil {
			err = write(w, r)
		}
		if err != nil {
			status, _, _ := diagnose(err)
			w.Header().Del("Content-Disposition")
			http.Error(w, explain(err), status)
		}
	}
}

// explain gives each of admission's objections a line of its own.
func explain(err error) string {
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused || !apierrors.IsInvalid(err) || refusal.Status().Details == nil || refusal.Status().Details.Causes == nil {
		return err.Error()
	}
	var lines []string
	for _, cause := range refusal.Status().Details.Causes {
		// A value is named as its field in the form is.
		name := strings.TrimPrefix(strings.TrimPrefix(cause.Field, "spec.params."), "spec.result.outputs.")
		lines = append(lines, name+": "+cause.Message)
	}
	return strings.Join(lines, "\n")
}

// enter leads to a section of a namespace.
func (s *Server) enter(w http.ResponseWriter, r *http.Request) {
	section := r.FormValue("section")
	if !slices.Contains([]string{sectionWorkflows, sectionHistory}, section) {
		section = sectionRuns
	}

	address := sectionLink(cmp.Or(strings.TrimSpace(r.FormValue("namespace")), s.Namespace), section)
	if r.FormValue("token") != "" { // the script has yet to keep it
		address += "?" + url.Values{"token": {s.token}}.Encode()
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// namespaces returns none to a user who may not list them, who can still type one.
func (s *Server) namespaces(ctx context.Context) []string {
	names, _ := remember(s, "namespaces", time.Minute, func() (names []string, _ error) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
		err := s.Client.List(ctx, &list)
		for _, namespace := range list.Items {
			names = append(names, namespace.Name)
		}
		if apierrors.IsForbidden(err) {
			return nil, nil
		}
		return names, err
	})
	return names
}
