package server

import (
	"errors"
	"io"
	"net/http"
	"time"

	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

// stallTimeout is how long a client may send or take nothing. An upload holds a turn at its bucket meanwhile.
const stallTimeout = 10 * time.Minute

func (g *Gateway) upload(w http.ResponseWriter, r *http.Request, from caller) error {
	owner, err := ownerOf(r)
	if err != nil {
		return err
	}
	retain := r.URL.RawQuery == "retain=true"
	if !retain && r.URL.RawQuery != "" {
		return protocol.Errorf(http.StatusBadRequest, "the only query is retain=true")
	}
	writer, err := g.writer(r.Context(), from, owner.Namespace)
	if err != nil {
		return err
	}
	to, err := g.openRepository(r, from, owner.Namespace)
	if err != nil {
		return err
	}
	lane := store.PodUploader
	if from.manager {
		lane = store.ManagerUploader
	}
	stored, body := protocol.ObjectInfo{Key: owner.NewKey(writer, retain)}, &uploadBody{body: r.Body, connection: http.NewResponseController(w)}
	if stored.Size, err = to.Put(r.Context(), stored.Key, body, lane); err != nil {
		// A client that is still sending may see only a broken connection, which it takes for an outage.
		if protocol.StatusOf(err) != http.StatusServiceUnavailable {
			_, _, _ = store.Copy(io.Discard, body)
		}
		return err
	}
	reply(w, http.StatusCreated, stored)
	return nil
}

// uploadBody is the body of a request that may be as long as it likes, but may not stall.
type uploadBody struct {
	body       io.Reader
	connection *http.ResponseController
	end        error
}

func (u *uploadBody) Read(data []byte) (n int, _ error) {
	// Past the end the server reads the connection itself, and would take a deadline for the client's leaving.
	if u.end != nil {
		return 0, u.end
	}
	_ = u.connection.SetReadDeadline(time.Now().Add(stallTimeout)) // on a closed connection the read fails too
	if n, u.end = u.body.Read(data); u.end != nil && !errors.Is(u.end, io.EOF) {
		u.end = errors.New("the upload was cut short, and nothing is stored")
	}
	return n, u.end
}
