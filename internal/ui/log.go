package ui

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/inspect"
	"windlass.dev/windlass/internal/runlog"
)

const (
	// tailLines is how many lines of a log that is already there a page gets.
	tailLines = 2000
	// moreHeader is set on a log that may go on after its answer has ended.
	moreHeader = "Windlass-More"
)

// log sends the log of one attempt for a page, with `follow` as it is written. With `whole` it sends it as a file, untouched.
func (s *Server) log(w http.ResponseWriter, r *http.Request) error {
	seen, err := s.look(r)
	if err != nil {
		return err
	}
	at := addressOf(r)
	node, err := find(seen.Root(), at.Get("stage"))
	if err != nil {
		return err
	}
	logs, err := runlog.Open(r.Context(), s.Client, seen.Snapshot, node, s.OpenLog, s.Gateway.OpenLog)
	if err != nil {
		return err
	}
	query, whole := runlog.Query{Attempt: int32(at.number("attempt")), Container: at.Get("container")}, at.Get("whole") != ""
	underway := !node.Phase.Ended() && node.Record != nil && query.Attempt >= node.Record.Attempt
	if whole {
		attach(w, fmt.Sprintf("%s.%s.%d.log", seen.Run.Name, node.Path, query.Attempt))
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if query.Tail, query.Follow = tailLines, underway && at.Get("follow") == "true"; underway {
			w.Header().Set(moreHeader, "true")
		}
	}
	var tally runlog.Tally
	written := false
	err = logs.Read(r.Context(), node, query, &tally, func(from runlog.Source, line string) {
		if !whole {
			line = readable(line)
		}
		if query.Container == "" && from.Container != v1alpha1.MainContainer {
			line = "[" + from.Container + "] " + line
		}
		_, _ = io.WriteString(w, line+"\n") // a browser that has left ends the context
		if written = true; query.Follow {
			_ = http.NewResponseController(w).Flush()
		}
	})
	switch {
	case err != nil && written:
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	case err == nil && tally.Gone > 0 && !underway:
		return inspect.Mistakef("there is no log: %s", runlog.Lost)
	}
	return err
}

// readable returns what a terminal would be left showing of a line, without its colours.
func readable(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if len(line) > maxShown {
		line = line[:maxShown] + "…"
	}
	return ansi.Strip(strings.ToValidUTF8(line, "\uFFFD"))
}

// attach has a browser save the answer, and never show it.
func attach(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": strings.ReplaceAll(name, "/", ".")}))
}
