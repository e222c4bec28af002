package ui

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/charmbracelet/x/ansi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// tailLines is how many lines of a log that is already there a page gets.
	tailLines = 2000
	// moreHeader is set on a log that may go on after its answer has ended.
	moreHeader = "Windlass-More"
	// cutHeader is set on a log whose first lines are left out.
	cutHeader = "Windlass-Cut"
)

// log sends the log of one attempt for a page, with `follow` as it is written. With `whole` it sends it as a file, untouched.
func (s *Server) log(w http.ResponseWriter, r *http.Request) error {
	seen, err := s.lookAtRound(r)
	if err != nil {
		return err
	}
	at := addressOf(r)
	node, err := find(seen.Root(), at.Get("stage"))
	if err != nil {
		return err
	}
	logs, err := runlog.NewReader(r.Context(), s.Client, seen.Snapshot, node, s.OpenLog, s.Gateway.OpenLog)
	if err != nil {
		return err
	}
	query := runlog.Query{Attempt: int32(at.number("attempt")), Container: at.Get("container")}
	underway := !node.Phase.Ended() && node.Execution != nil && query.Attempt >= node.Execution.Attempt
	out := &logWriter{ResponseWriter: w, whole: at.Get("whole") != "", labelled: query.Container == ""}
	var tally runlog.Summary
	read := func(query runlog.Query, emit func(runlog.Source, string)) error {
		return logs.Read(r.Context(), node, query, &tally, emit)
	}
	if out.whole {
		attach(w, logName(seen.Run, node, query))
		err = read(query, out.writeLine)
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if underway {
			w.Header().Set(moreHeader, "true")
		}
		out.following = underway && at.Get("follow") == "true"
		err = out.writeEnd(query, read)
	}
	switch {
	case err != nil && out.written:
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you may not read this log, which takes the right to get pods/log in namespace %s (%w)",
			seen.Run.Namespace, err)
	case err == nil && tally.Missing > 0 && !underway:
		return runtree.UserErrorf("there is no log: %s", tally.MissingReason)
	}
	return err
}

// logName tells the downloads of a run's logs apart.
func logName(run *v1alpha1.WorkflowRun, node *runtree.Node, query runlog.Query) string {
	parts := []string{run.Name}
	if round := run.Status.Round.Number; round > 0 {
		parts = append(parts, fmt.Sprint("rerun-", round))
	}
	parts = append(parts, node.Path)
	if query.Container != "" {
		parts = append(parts, query.Container)
	}
	return fmt.Sprintf("%s.%d.log", strings.Join(parts, "."), query.Attempt)
}

// logWriter sends the lines of a log.
type logWriter struct {
	http.ResponseWriter
	// whole leaves each line untouched, and following sends each at once.
	whole, following bool
	// labelled names the container before each line that is not the main container's.
	labelled bool
	written  bool
}

func (w *logWriter) writeLine(from runlog.Source, line string) {
	if !w.whole {
		line = readable(line)
	}
	if w.labelled && from.Container != v1alpha1.MainContainer {
		line = "[" + from.Container + "] " + line
	}
	_, _ = io.WriteString(w, line+"\n") // a browser that has left ends the context
	w.written = true
	if w.following {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
}

// writeEnd sends the last lines of each container's log, and says in a header whether any came before them.
// To know that, it first counts them, with one line more than it sends.
func (w *logWriter) writeEnd(query runlog.Query, read func(runlog.Query, func(runlog.Source, string)) error) error {
	counts, cut := map[runlog.Source]int{}, false
	query.Tail = tailLines + 1
	err := read(query, func(from runlog.Source, _ string) {
		counts[from]++
		cut = cut || counts[from] > tailLines
	})
	if err != nil {
		return err
	}
	// A log that was short enough is sent from its start, however much it has grown since.
	query.Tail, query.Follow = 0, w.following
	if cut {
		query.Tail = tailLines
		w.Header().Set(cutHeader, "true")
	}
	return read(query, w.writeLine)
}

// readable returns what a terminal would be left showing of a line, without its colours.
func readable(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if len(line) > maxShown {
		line = line[:maxShown] + "… [the rest of this line is in the whole log]"
	}
	return ansi.Strip(strings.ToValidUTF8(line, "\uFFFD"))
}

// attach has a browser save the answer, and never show it.
func attach(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": strings.ReplaceAll(name, "/", ".")}))
}
