package ui

import (
	"crypto/subtle"
	"net/http"
	"net/url"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// securityHeaders are set on every response.
var securityHeaders = map[string]string{
	// A page may load only the UI's own files, and may run no inline script.
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "no-referrer",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cache-Control":                "no-store",
}

// requireSameOrigin rejects requests that another website makes the browser send. Checking Host defeats DNS rebinding.
// The port is not checked, because a tunnel may have changed it.
func requireSameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		host := (&url.URL{Host: r.Host}).Hostname()
		origin := r.Header.Get("Origin")
		switch {
		case host != "127.0.0.1" && host != "localhost":
			const message = "the Host must be 127.0.0.1 or localhost: open the link that windlass has printed"
			http.Error(w, message, http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "the Origin must be the UI's own", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireToken accepts the token as a bearer token, or in the URL of a GET request.
//
// It does not use a cookie, because a browser sends cookies to every port of a host. So a link that is opened without
// the token gets a page with no data. That page's script then repeats the request with the token that it has stored.
func (s *Server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, hasHeader := protocol.BearerToken(r.Header)
		if !hasHeader && r.Method == http.MethodGet {
			token = r.URL.Query().Get("token")
		}
		if subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		render(w, r, http.StatusUnauthorized, lockedTemplate, page[errorView]{frame: frame{Title: "Token needed"}})
	})
}
