package ui

import (
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

func sectionLink(namespace, section string) string {
	if namespace != everywhere {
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

// address is that of a page. All that a page shows is in it, so any view can be linked to.
type address struct {
	path  string
	query url.Values
}

func addressOf(r *http.Request) address {
	query := r.URL.Query()
	query.Del("token")
	return address{r.URL.EscapedPath(), query}
}

// With returns the address with pairs of a parameter and its value. An empty value takes the parameter away.
func (a address) With(pairs ...string) address {
	query := url.Values{}
	maps.Copy(query, a.query)
	for i := 0; i < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return address{a.path, query}
}

// Get returns a parameter.
func (a address) Get(name string) string { return a.query.Get(name) }

// number returns a parameter that counts from 1, or zero.
func (a address) number(name string) int {
	number, _ := strconv.ParseUint(a.Get(name), 10, 30) // anything else is taken as absent
	return int(number)
}

func (a address) String() string {
	if len(a.query) == 0 {
		return a.path
	}
	return a.path + "?" + a.query.Encode()
}

// AtStage returns the address of a run's page with a stage chosen, or with none.
func (a address) AtStage(path string) address {
	return a.With("stage", path, "page", "", "show", "", "attempt", "", "container", "")
}

// file returns the address of a log or an artifact of the run, and the round, that the page shows.
func (a address) file(kind string, pairs ...string) string {
	return address{path: a.path + "/" + kind}.With("round", a.Get("round")).With(pairs...).String()
}

// pageSize is the number of runs or items on one page.
const pageSize = 50

// pager is one page of a list.
type pager struct {
	// First and Last count from 1.
	First, Last, Total int
	Previous, Next     string
}

// paginate takes a page past the end for the last.
func paginate(at address, total int) pager {
	number := max(1, min(at.number("page"), (total+pageSize-1)/pageSize))
	p := pager{First: (number-1)*pageSize + 1, Last: min(number*pageSize, total), Total: total}
	if number > 1 {
		p.Previous = at.With("page", strconv.Itoa(number-1)).String()
	}
	if p.Last < total {
		p.Next = at.With("page", strconv.Itoa(number+1)).String()
	}
	return p
}
