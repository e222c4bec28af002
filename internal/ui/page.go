package ui

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"
)

const (
	// requestTimeout limits the building of a page, and the handling of a form.
	requestTimeout = 30 * time.Second

	// A page refreshes itself every fastRefresh while its content is likely to change, and otherwise every slowRefresh.
	fastRefresh = time.Second
	slowRefresh = 5 * time.Second
)

// The names of the pages. Each is rendered by the file templates/NAME.html.
const (
	lockedTemplate    = "locked"
	errorTemplate     = "error"
	runsTemplate      = "runs"
	runTemplate       = "run"
	workflowsTemplate = "workflows"
	workflowTemplate  = "workflow"
)

// frame is the data for frame.html, which has the parts that all pages share.
type frame struct {
	Title   string
	Cluster string
	// Namespace is written as in the URL, so it may be allNamespaces. Namespaces has the choices to offer.
	Namespace  string
	Namespaces []string
	Section    string
	// Warning says why the page may be out of date or incomplete.
	Warning         string
	RefreshInterval time.Duration
}

// page is the data that a template is executed with.
type page[View any] struct {
	frame
	Content View
}

// pageTemplates returns the template of each page, by name. They are parsed on first use, so that the CLI's other
// commands do not pay for it.
var pageTemplates = sync.OnceValue(parsePageTemplates)

func parsePageTemplates() map[string]*template.Template {
	// Each page defines a template named "content", so each needs a template set of its own.
	parsePage := func(names ...string) *template.Template {
		var files []string
		for _, name := range append([]string{"frame", "icons", "parts", "graph"}, names...) {
			files = append(files, "templates/"+name+".html")
		}
		return template.Must(template.New("").Funcs(templateFuncs).ParseFS(embeddedFiles, files...))
	}
	return map[string]*template.Template{
		lockedTemplate:    parsePage(lockedTemplate),
		errorTemplate:     parsePage(errorTemplate),
		runsTemplate:      parsePage(runsTemplate),
		runTemplate:       parsePage(runTemplate, "stage", "timeline"),
		workflowsTemplate: parsePage(workflowsTemplate),
		workflowTemplate:  parsePage(workflowTemplate),
	}
}

var templateFuncs = template.FuncMap{
	"sectionLink":  sectionLink,
	"runLink":      runLink,
	"workflowLink": workflowLink,
	"duration":     formatDuration,
	"count":        formatCount,
	"add":          func(a, b int) int { return a + b },
}

// pageHandler returns a handler that renders the view which build returns, or the error page if build fails.
// build also sets the title, and may change the rest of the frame.
func pageHandler[View any](
	s *Server, templateName string, build func(*http.Request, *frame) (View, error),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		pageFrame := frame{
			Cluster:         s.Cluster,
			Namespace:       s.Namespace,
			Namespaces:      s.listNamespaces(ctx),
			Section:         sectionRuns,
			RefreshInterval: fastRefresh,
		}
		if err := validateNamespace(r); err != nil {
			renderError(w, r, pageFrame, err)
			return
		}
		pageFrame.Namespace = cmp.Or(r.PathValue("namespace"), s.Namespace)
		view, err := build(r.WithContext(ctx), &pageFrame)
		if err != nil {
			renderError(w, r, pageFrame, err)
			return
		}
		render(w, r, http.StatusOK, templateName, page[View]{frame: pageFrame, Content: view})
	}
}

// render sends a page. If the browser already has exactly this page, it sends 304 Not Modified instead.
func render[View any](w http.ResponseWriter, r *http.Request, status int, templateName string, data page[View]) {
	var body bytes.Buffer
	if err := pageTemplates()[templateName].ExecuteTemplate(&body, "frame", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	etag := fmt.Sprintf(`"%.16x"`, sha256.Sum256(body.Bytes()))
	w.Header().Set("ETag", etag)
	if status == http.StatusOK && r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // This fails only if the browser has disconnected.
}
