package external

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/storage/archive"
	"windlass.dev/windlass/test/stores"
)

func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func httpLocation(address string, headers ...v1alpha1.Header) *v1alpha1.Location {
	return &v1alpha1.Location{HTTP: &v1alpha1.HTTPLocation{URL: address, Headers: headers}}
}

// cutShort promises all of body, and hangs up before its last byte.
func cutShort(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body[:len(body)-1])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

// inMemoryServer keeps one file, and takes it only with its length and checksum.
func inMemoryServer() http.HandlerFunc {
	var kept atomic.Pointer[[]byte]
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodGet:
			_, _ = w.Write(*kept.Load())
		case r.ContentLength != int64(len(body)) ||
			r.Header.Get("X-Checksum-Sha256") != fmt.Sprintf("%x", sha256.Sum256(body)):
			w.WriteHeader(http.StatusConflict)
		default:
			kept.Store(&body)
			w.WriteHeader(http.StatusCreated)
		}
	}
}

func TestHTTPRoundTrip(t *testing.T) {
	address := serve(t, inMemoryServer())
	for _, test := range []struct {
		format v1alpha1.ArchiveFormat
		files  tree
	}{
		{"", tree{".": "text"}},
		{v1alpha1.ArchiveNone, tree{".": ""}},
		{v1alpha1.ArchiveTar, richTree},
		{v1alpha1.ArchiveZip, richTree},
	} {
		location := withArchive(httpLocation(address), test.format)
		must(t, send(t, location, "", test.files))
		expectFetch(t, location, "", test.files)
	}
	expectRefused(t, send(t, httpLocation(address), "", richTree), "archive: Tar")
}

func TestHTTPLogin(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, r.Header["X-Team"], r.Header["Authorization"])
	})
	location := httpLocation(address,
		v1alpha1.Header{Name: "x-team", Value: "a"},
		v1alpha1.Header{Name: "X-Team", Value: "b"},
		v1alpha1.Header{Name: "Host", Value: "files"})
	expectFetch(t, location, "", tree{".": "files[a b] []"})
	expectFetch(t, location, stores.SecretDir(t, map[string]string{"token": "t\n"}), tree{".": "files[a b] [Bearer t]"})
	basicAuth := stores.SecretDir(t, map[string]string{"username": "u\n", "password": "p\n"})
	expectFetch(t, location, basicAuth, tree{".": "files[a b] [Basic dTpw]"})

	_, err := fetch(t, location, stores.SecretDir(t, map[string]string{"username": "u"}))
	expectFailure(t, err, `"password"`)
	_, err = fetch(t, location, stores.SecretDir(t, map[string]string{"token": secretValue + "\nmore"}))
	expectFailure(t, err, `"token" has a character`)
	_, err = fetch(t, httpLocation(address, v1alpha1.Header{Name: "X-Key", Value: secretValue + "\r\nX-Other: 1"}), "")
	expectFailure(t, err, `"X-Key" has a character`)
}

func TestASecretMayNameItsKeysDifferently(t *testing.T) {
	location := httpLocation(serve(t, func(w http.ResponseWriter, r *http.Request) {
		name, password, _ := r.BasicAuth()
		_, _ = w.Write([]byte(name + ":" + password))
	}))
	location.HTTP.SecretRef = &v1alpha1.SecretRef{Name: "login", Keys: map[string]string{"username": "user"}}
	secretDir := stores.SecretDir(t, map[string]string{"user": "ada", "username": "other", "password": "p"})
	expectFetch(t, location, secretDir, tree{".": "ada:p"})
}

func TestHTTPStatuses(t *testing.T) {
	for status, tries := range map[int]int32{400: 1, 401: 1, 403: 1, 404: 1, 410: 1, 429: 4, 503: 4} {
		var requests atomic.Int32
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			http.Error(w, r.URL.String(), status)
		})
		withLogin := strings.Replace(address, "//", "//user:"+secretValue+"@", 1)
		location := httpLocation(withLogin + "/file?signature=" + secretValue)
		_, err := fetch(t, location, "")
		if status == http.StatusNotFound || status == http.StatusGone {
			expectNotFound(t, err, address+"/file: ")
		} else {
			expectFailure(t, err, fmt.Sprint(address, "/file: the server answered ", status))
		}
		expectFailure(t, send(t, location, "", tree{".": "text"}), fmt.Sprint("answered ", status))
		if requests.Load() != 2*tries {
			t.Errorf("%d: %d requests, want %d each way", status, requests.Load(), tries)
		}
	}
}

func TestHTTPFaultsThatClear(t *testing.T) {
	var requests atomic.Int32
	keep := inMemoryServer()
	location := withArchive(httpLocation(serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) % 3 {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2:
			if r.Method == http.MethodGet {
				cutShort(w, []byte("\x1f\x8b\x08"))
			}
			panic(http.ErrAbortHandler)
		default:
			keep(w, r)
		}
	})), v1alpha1.ArchiveTar)
	must(t, send(t, location, "", richTree))
	expectFetch(t, location, "", richTree)
}

func TestHTTPFaultsThatStay(t *testing.T) {
	var tarball bytes.Buffer
	must(t, archive.WriteTar(&tarball, richTree.write(t)))
	short := serve(t, func(w http.ResponseWriter, _ *http.Request) { cutShort(w, tarball.Bytes()) })
	for _, format := range []v1alpha1.ArchiveFormat{v1alpha1.ArchiveNone, v1alpha1.ArchiveTar, v1alpha1.ArchiveZip} {
		_, err := fetch(t, withArchive(httpLocation(short), format), "")
		expectFailure(t, err, "cut short")
	}

	rude := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	_, err := fetch(t, httpLocation(rude+"/?signature="+secretValue), "")
	expectFailure(t, err, rude)

	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	_, err = fetch(t, httpLocation(untrusted.URL), "")
	expectFailure(t, err, "certificate")
}

func TestHTTPCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	err := Fetch(ctx, httpLocation(address), "", filepath.Join(t.TempDir(), "in"))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestHTTPLeavesGzipAlone(t *testing.T) {
	var tarball bytes.Buffer
	must(t, archive.WriteTar(&tarball, richTree.write(t)))
	expectFetch(t, httpLocation(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(tarball.Bytes())
	})), "", tree{".": tarball.String()})
}

func TestArchiveThatLeadsOut(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		tarball := tar.NewWriter(w)
		_ = tarball.WriteHeader(&tar.Header{Name: "../../x", Mode: 0o644})
		_ = tarball.Close()
	})
	_, err := fetch(t, withArchive(httpLocation(address), v1alpha1.ArchiveTar), "")
	expectRefused(t, err, "../../x")
}

func TestHTTPRedirects(t *testing.T) {
	hop := func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header["Authorization"], r.Header["X-Key"], r.Referer() != "")
	}
	home, away := serve(t, hop), serve(t, hop)
	secretDir := stores.SecretDir(t, map[string]string{"token": "t"})
	redirects := map[string]string{
		"/here":              "[Bearer t] [k] true",
		away:                 "[] [] false",
		away + "?to=" + home: "[] [] false",
	}
	for to, want := range redirects {
		location := httpLocation(home+"?to="+to, v1alpha1.Header{Name: "X-Key", Value: "k"})
		expectFetch(t, location, secretDir, tree{".": want})
	}

	expectFailure(t, send(t, httpLocation(home+"?to=/login"), "", tree{".": "text"}), "302")
	moved := serve(t, inMemoryServer())
	redirecting := serve(t, http.RedirectHandler(moved, http.StatusTemporaryRedirect).ServeHTTP)
	must(t, send(t, httpLocation(redirecting), "", tree{".": "text"}))
	expectFetch(t, httpLocation(moved), "", tree{".": "text"})

	_, err := fetch(t, httpLocation(serve(t, http.RedirectHandler("/again", http.StatusFound).ServeHTTP)), "")
	expectFailure(t, err, "302")
}
