// Package ui is the web UI that `windlass ui` and `windlass dev` serve. It runs on the user's machine and reads the
// cluster with the user's own credentials.
//
// Pages are rendered here, by the html/template files in templates/, which escape all text. The scripts in static/
// build no HTML of their own. They fetch the current page again every few seconds, and update what has changed.
//
// Start with server.go, which maps each route to its handler. Each page has a build function that returns a view, which
// is a struct of ready-to-show values, and a template that renders the view:
//
//	runs.go       runs.html       the list of runs, in the cluster or in history
//	run.go        run.html        one run, with stage.go, items.go, graph.go and timeline.go for its parts
//	workflows.go  workflows.html  the list of Workflows
//	workflow.go   workflow.html   one Workflow, with form.go for the form that starts a run
//
// Templates read fields and methods by name, which the compiler cannot check. templates_test.go renders every branch of
// every template, so run it after you rename anything in a view.
package ui
