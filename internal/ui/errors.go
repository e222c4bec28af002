package ui

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/view/runtree"
)

var errUnknownPage = errors.New("there is no page at this address")

// errorView is the content of the page that is shown when another page cannot be built.
type errorView struct {
	Message string
	Advice  string
}

// buildUnknownPage handles the URLs that match no other route.
func buildUnknownPage(*http.Request, *frame) (errorView, error) { return errorView{}, errUnknownPage }

func renderError(w http.ResponseWriter, r *http.Request, pageFrame frame, err error) {
	status, title, advice := classifyError(err)
	pageFrame.Title = title
	pageFrame.RefreshInterval = slowRefresh
	view := errorView{Message: err.Error(), Advice: advice}
	render(w, r, status, errorTemplate, page[errorView]{frame: pageFrame, Content: view})
}

// classifyError returns the HTTP status for an error, and the title and the advice for its page.
func classifyError(err error) (status int, title, advice string) {
	switch {
	case gatewayclient.IsHistoryDisabled(err):
		return http.StatusNotFound, "No history", ""
	case errors.Is(err, errUnknownPage), runtree.IsNotFound(err), apierrors.IsNotFound(err):
		return http.StatusNotFound, "Not found", ""
	case apierrors.IsForbidden(err):
		return http.StatusForbidden, "Not allowed", "The UI uses the permissions of your kubeconfig. " +
			"Choose another namespace, or ask an administrator for the view role in this one."
	case isInvalidRequest(err):
		return http.StatusBadRequest, "This page cannot be shown", ""
	}
	return http.StatusBadGateway, "Not available", "This page will keep trying to load."
}

// isInvalidRequest reports whether an error is caused by what the user asked for, so that a retry would not help.
func isInvalidRequest(err error) bool {
	if _, ok := errors.AsType[runtree.UserError](err); ok {
		return true
	}
	if gatewayErr, ok := errors.AsType[*gatewayclient.ResponseError](err); ok {
		return gatewayErr.Code == http.StatusBadRequest
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsConflict(err)
}

// textErrorHandler returns a handler for a route that is not a page. It sends the error of serve as plain text, which
// the script shows. serve may return an error only if it has not written a response.
func textErrorHandler(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := validateNamespace(r)
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			status, _, _ := classifyError(err)
			w.Header().Del("Content-Disposition") // The browser must not save the error as a file.
			http.Error(w, formatError(err), status)
		}
	}
}

// formatError returns the text of an error. If admission has rejected an object, each invalid field gets a line that
// starts with the name that the field has in the form. The script uses those names to highlight the fields.
func formatError(err error) string {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		return err.Error()
	}
	details := statusErr.Status().Details
	if details == nil || details.Causes == nil {
		return err.Error()
	}
	var lines []string
	for _, cause := range details.Causes {
		name := strings.TrimPrefix(cause.Field, "spec.params.")
		name = strings.TrimPrefix(name, "spec.result.outputs.")
		lines = append(lines, name+": "+cause.Message)
	}
	return strings.Join(lines, "\n")
}
