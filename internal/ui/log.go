package ui

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/charmbracelet/x/ansi"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runlog"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// tailLines is how many of a log's existing lines a page shows.
	tailLines = 2000
	// moreHeader tells the script that the log may grow, so that it should request it again when the response ends.
	moreHeader = "Windlass-More"
	// cutHeader tells the script that the log's first lines are left out.
	cutHeader = "Windlass-Cut"
)

// readLogFunc reads the lines that a query selects, and passes each of them to emit.
type readLogFunc func(query runlog.Query, emit func(source runlog.Source, line string)) error

// serveLog sends the log of one attempt. By default it sends the last lines, cleaned up for the page, and with
// `follow=true` it goes on sending new lines. With `whole` it sends the whole log unchanged, as a download.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) error {
	ctx, here := r.Context(), pageURLOf(r)
	loaded, err := s.loadRound(r)
	if err != nil {
		return err
	}
	node, err := findNode(loaded.Root(), here.Get("stage"))
	if err != nil {
		return err
	}
	reader, err := runlog.NewReader(ctx, s.Client, loaded.Snapshot, node, s.OpenLog, s.Gateway.OpenLog)
	if err != nil {
		return err
	}
	var summary runlog.Summary
	read := func(query runlog.Query, emit func(runlog.Source, string)) error {
		return reader.Read(ctx, node, query, &summary, emit)
	}

	query := runlog.Query{Attempt: int32(here.getNumber("attempt")), Container: here.Get("container")}
	mayGrow := !node.Phase.Ended() && node.Execution != nil && query.Attempt >= node.Execution.Attempt
	writer := &logWriter{response: w, isDownload: here.Get("whole") != "", labelContainers: query.Container == ""}
	if writer.isDownload {
		setDownloadHeaders(w, logFileName(loaded.Run, node, query))
		err = read(query, writer.writeLine)
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if mayGrow {
			w.Header().Set(moreHeader, "true")
		}
		writer.isFollowing = mayGrow && here.Get("follow") == "true"
		err = writer.writeTail(query, read)
	}

	switch {
	case err != nil && writer.hasWritten:
		// Breaking the connection keeps the browser from taking a partial log for the whole.
		panic(http.ErrAbortHandler)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you may not read this log, which takes the right to get pods/log in namespace %s (%w)",
			loaded.Run.Namespace, err)
	case err == nil && summary.Missing > 0 && !mayGrow:
		return runtree.UserErrorf("there is no log: %s", summary.MissingReason)
	}
	return err
}

// logFileName returns a name that is different for each log of a run, such as release.rerun-1.build.2.log.
func logFileName(run *v1alpha1.WorkflowRun, node *runtree.Node, query runlog.Query) string {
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

// logWriter writes the lines of a log to a response.
type logWriter struct {
	response http.ResponseWriter
	// isDownload leaves each line unchanged.
	isDownload bool
	// isFollowing flushes the response after each line.
	isFollowing bool
	// labelContainers puts the container's name before each line that is not from the main container.
	labelContainers bool
	hasWritten      bool
}

func (w *logWriter) writeLine(source runlog.Source, line string) {
	if !w.isDownload {
		line = cleanLogLine(line)
	}
	if w.labelContainers && source.Container != v1alpha1.MainContainer {
		line = "[" + source.Container + "] " + line
	}
	// If the browser has disconnected, the request's context ends, and that stops the reading.
	_, _ = io.WriteString(w.response, line+"\n")
	w.hasWritten = true
	if w.isFollowing {
		_ = http.NewResponseController(w.response).Flush()
	}
}

// writeTail writes the last tailLines of each container's log, and sets cutHeader if there are earlier lines. A header
// has to be set before the body, so it reads twice: the first time, it only counts whether there is one line more.
func (w *logWriter) writeTail(query runlog.Query, read readLogFunc) error {
	lineCounts := map[runlog.Source]int{}
	isCut := false
	query.Tail = tailLines + 1
	err := read(query, func(source runlog.Source, _ string) {
		lineCounts[source]++
		if lineCounts[source] > tailLines {
			isCut = true
		}
	})
	if err != nil {
		return err
	}

	// A log that was short enough is sent from its start, even if it has grown since it was counted.
	query.Tail = 0
	if isCut {
		query.Tail = tailLines
		w.response.Header().Set(cutHeader, "true")
	}
	query.Follow = w.isFollowing
	return read(query, w.writeLine)
}

// cleanLogLine returns what a terminal would end up showing for a line, without colours. For example, of a progress
// meter that redraws itself with carriage returns, it keeps only the last state.
func cleanLogLine(line string) string {
	line = strings.TrimRight(line, "\r")
	line = line[strings.LastIndexByte(line, '\r')+1:]
	if len(line) > maxShownBytes {
		line = line[:maxShownBytes] + "… [download the whole log for the rest of this line]"
	}
	return ansi.Strip(strings.ToValidUTF8(line, "\uFFFD"))
}
