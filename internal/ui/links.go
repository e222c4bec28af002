package ui

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

// The sections of the UI, as they are written in a URL.
const (
	sectionRuns      = "runs"
	sectionWorkflows = "workflows"
	sectionHistory   = "history"
)

func sectionLink(namespace, section string) string {
	if namespace != allNamespaces {
		namespace = url.PathEscape(namespace)
	}
	return "/n/" + namespace + "/" + section
}

func runLink(namespace, name string) string {
	return sectionLink(namespace, sectionRuns) + "/" + url.PathEscape(name)
}

func workflowLink(namespace, name string) string {
	return sectionLink(namespace, sectionWorkflows) + "/" + url.PathEscape(name)
}

// tab is one link in a row of links that choose what is shown.
type tab struct {
	Label string
	Link  string
	// Count is shown after the label, unless it is noCount.
	Count     int
	IsCurrent bool
}

const noCount = -1

// link is a label that leads to another view.
type link struct {
	Label string
	Link  string
}

// pageURL is the URL of a page. It holds all of the page's state, so that any view can be bookmarked or shared.
// Links are made by copying the current pageURL and changing some parameters. A run's page has these:
//
//	round      the round that is shown; by default the latest
//	view       "timeline", or by default the graph
//	in         the path of the nested run whose graph is shown
//	stage      the path of the selected stage or item
//	show       the phase by which the selected loop's items are filtered
//	page       the page of that loop's items
//	attempt    the attempt whose log is shown
//	container  the container whose log is shown
type pageURL struct {
	path  string
	query url.Values
}

// pageURLOf returns the URL of a request, without the token.
func pageURLOf(r *http.Request) pageURL {
	query := r.URL.Query()
	query.Del("token")
	return pageURL{path: r.URL.EscapedPath(), query: query}
}

// With returns a copy of the URL with some parameters changed. The arguments are pairs of a name and a value. An empty
// value removes the parameter.
func (u pageURL) With(pairs ...string) pageURL {
	query := url.Values{}
	maps.Copy(query, u.query)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return pageURL{path: u.path, query: query}
}

// WithStage returns the URL of a run's page with the stage at stagePath selected, or with none if the path is empty.
// It removes the parameters that applied to the stage that was selected before.
func (u pageURL) WithStage(stagePath string) pageURL {
	return u.With("stage", stagePath, "page", "", "show", "", "attempt", "", "container", "")
}

// Get returns the value of a parameter.
func (u pageURL) Get(name string) string { return u.query.Get(name) }

// getNumber returns the value of a parameter that counts from 1. It returns 0 if the parameter is missing or is not
// a number.
func (u pageURL) getNumber(name string) int {
	number, _ := strconv.ParseUint(u.Get(name), 10, 30)
	return int(number)
}

func (u pageURL) String() string {
	if len(u.query) == 0 {
		return u.path
	}
	return u.path + "?" + u.query.Encode()
}

// fileLink returns the URL of a "log" or an "artifact" of the run and the round that the page shows.
func (u pageURL) fileLink(kind string, pairs ...string) string {
	file := pageURL{path: u.path + "/" + kind}
	return file.With("round", u.Get("round")).With(pairs...).String()
}
