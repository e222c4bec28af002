package server

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// openRange is the one form of range that is served. As HTTP allows, any other gets the whole.
var openRange = regexp.MustCompile(`^bytes=([0-9]{1,18})-$`)

func (g *Gateway) download(w http.ResponseWriter, r *http.Request, from caller) error {
	key := r.PathValue("key")
	if !keys.IsKeyOrFolder(key, keys.Blob, keys.Log, keys.Retained) {
		return protocol.Errorf(http.StatusBadRequest, "%.300q is neither the key of a blob or a log, nor a folder of them with a slash at its end", key)
	}
	namespace, _, _ := strings.Cut(key, "/")
	isLog, isFolder := keys.Parse(key).Class == keys.Log, strings.HasSuffix(key, "/")
	if err := from.mayEnter(namespace); err != nil && (!from.reader || !isLog) {
		return err
	}
	withLogs := false
	if isLog || isFolder {
		var err error
		withLogs, err = g.mayReadLogs(r.Context(), from, namespace)
		if err != nil {
			return err
		}
	}
	if isLog && !withLogs {
		return protocol.Errorf(http.StatusForbidden,
			"%s may not get pods/log in namespace %s, so neither its archived logs", from.user.Username, namespace)
	}
	source, err := g.openRepository(r, from, namespace)
	if err != nil {
		return err
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if isFolder {
		return list(r.Context(), w, source, key, withLogs || from.manager)
	}
	return send(w, r, source, key)
}

func send(w http.ResponseWriter, r *http.Request, source store.Store, key string) error {
	var offset int64
	if found := openRange.FindStringSubmatch(r.Header.Get("Range")); found != nil {
		offset, _ = strconv.ParseInt(found[1], 10, 64) // 18 digits fit
	}
	content, size, err := source.Open(r.Context(), key, offset)
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size-offset, 10))
	if offset > 0 {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", offset, size-1, size))
		w.WriteHeader(http.StatusPartialContent)
	}
	if r.Method == http.MethodHead {
		return nil
	}
	if _, readErr, writeErr := store.Copy(downloadBody{w}, content); readErr != nil || writeErr != nil {
		panic(http.ErrAbortHandler) // the client sees that it is short, and resumes
	}
	return nil
}

// list writes a JSON array as it walks, so that a large folder takes little memory.
func list(ctx context.Context, w http.ResponseWriter, source store.Store, folder string, withLogs bool) error {
	w.Header().Set("Content-Type", "application/json")
	body, begun := downloadBody{w}, false
	err := source.Walk(ctx, folder, func(object protocol.ObjectInfo) error {
		if class := keys.Parse(object.Key).Class; !class.IsReadable() || class == keys.Log && !withLogs {
			return nil
		}
		separator := ","
		if !begun {
			separator, begun = "[", true
		}
		line, _ := json.Marshal(object) // a string and a number always encode
		_, err := fmt.Fprintf(body, "%s\n%s", separator, line)
		return err
	})
	switch {
	case err != nil && begun:
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	case err != nil:
		return err
	case begun:
		_, _ = io.WriteString(body, "\n]\n")
	default:
		_, _ = io.WriteString(body, "[]\n")
	}
	return nil
}

// downloadBody is a response that may be as long as it likes, but may not stall. The server lifts the
// deadline when the response ends.
type downloadBody struct{ w http.ResponseWriter }

func (d downloadBody) Write(data []byte) (int, error) {
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(stallTimeout)) // on a closed connection the write fails too
	return d.w.Write(data)
}
