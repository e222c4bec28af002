package ui

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"
)

// policy lets a page load only the UI's own files, and run no script that is written into it.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// guard turns away other sites. Any port will do, since a tunnel may have changed it.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		switch host, origin := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin"); {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "the Host must be 127.0.0.1 or localhost: open the link that windlass has printed", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "the Origin must be the UI's own", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireToken takes no cookie, which a browser would send to every port of the host. So a link that is
// opened without the token gets an empty page, whose script then asks again with the one that it has kept.
func (s *Server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, found := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !found && r.Method == http.MethodGet {
			token, found = r.URL.Query().Get("token"), true
		}
		if found && subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		render(w, r, http.StatusUnauthorized, "locked", page[failure]{frame: frame{Title: "Locked"}})
	})
}
